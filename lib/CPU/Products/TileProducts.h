#pragma once

#include "CPU/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Tiles every matrix product to the block of accumulators that fits in registers. Blocks whose
/// rows are never stored are skipped, and the others prefetch the next factors.
mlir::LogicalResult tileProducts(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
