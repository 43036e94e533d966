#pragma once

#include "CPU/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Tiles every linalg operation to the piece that the vectorizer handles at once: a generic to a
/// strip along one axis, a transposition to a few cache lines, and a matrix product to the block
/// of accumulators that fits in registers.
mlir::LogicalResult tileForTarget(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
