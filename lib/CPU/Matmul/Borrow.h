// A product can read its factors where they lie in the user's memory, and so save their copy.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Marks the loops that only load a matrix which products read before memory changes, and read few
/// enough times. This must come before destinations are assigned.
void markFactorsToBorrow(mlir::func::FuncOp kernel, const Target &target);

/// Skips the load wherever its tile lies inside the tensor, and gives its users a `tw.borrow`.
/// Fails, and leaves the load as it is, unless it is marked and its rows are then contiguous and
/// evenly spaced.
mlir::LogicalResult borrow(mlir::linalg::GenericOp load);

} // namespace tilewright
