#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Lowers the output of `importPipes` to `tt` operations on scratch memory, with run-time checks.
/// Does nothing to a kernel without buffers, pipes and partitions.
mlir::LogicalResult lowerPipesToCoroutines(mlir::ModuleOp module);

} // namespace tilewright
