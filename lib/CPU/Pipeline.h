#pragma once

#include "CPU/Target/Target.h"

namespace mlir {
class OpPassManager;
}

namespace tilewright {

/// The passes that take a module of Triton kernels to the LLVM dialect. `checks` is the option of
/// `--tw-insert-checks`.
void buildCpuPipeline(mlir::OpPassManager &passes, const Target &target, unsigned checks = 0);

/// Its first three parts.
void addFlattening(mlir::OpPassManager &passes);
void addFusion(mlir::OpPassManager &passes, const Target &target);
void addTiling(mlir::OpPassManager &passes, const Target &target);

} // namespace tilewright
