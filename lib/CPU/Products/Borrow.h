// A product can read its factors where they lie in the user's memory, and so save their copy.

#pragma once

#include "CPU/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Whether `op` only loads a matrix that products read, before memory changes. To be asked before
/// destinations are assigned.
bool isWorthBorrowing(mlir::linalg::GenericOp op, const Target &target);

/// Skips the load wherever its tile lies inside the tensor, and gives its users a `tw.borrow`.
/// Fails, and changes nothing, unless rows are then contiguous and evenly spaced.
mlir::LogicalResult borrow(mlir::linalg::GenericOp load);

} // namespace tilewright
