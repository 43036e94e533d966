#pragma once

#include "CPU/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace tilewright {

/// The passes that take a module of Triton kernels to the LLVM dialect. `checks` is the option of
/// `--tw-insert-checks`.
void buildCpuPipeline(mlir::OpPassManager &passes, const Target &target, unsigned checks = 0);

/// See `--tw-explain`.
mlir::LogicalResult explainForCpu(mlir::ModuleOp module, const Target &target);

/// The steps of `--tw-fuse`, `--tw-tile-for-cpu` and `--tw-vectorize`. The first two run on a
/// kernel.
void addFuseSteps(mlir::OpPassManager &kernel, const std::string &cpu);
void addTileSteps(mlir::OpPassManager &kernel, const std::string &cpu);
void addVectorizeSteps(mlir::OpPassManager &passes, const std::string &cpu);

} // namespace tilewright
