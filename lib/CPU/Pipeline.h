#pragma once

#include "CPU/Target.h"

namespace mlir {
class OpPassManager;
}

namespace tilewright {

/// The passes that take a module of Triton kernels to the LLVM dialect.
void buildCpuPipeline(mlir::OpPassManager &passes, const Target &target);

} // namespace tilewright
