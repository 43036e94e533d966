#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Takes vectorized kernels, whose math is expanded, to the LLVM dialect and the runtime's ABI.
mlir::LogicalResult lowerToLlvm(mlir::ModuleOp module);

} // namespace tilewright
