#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Kernels sum a row of any length into a block of partial sums, and then reduce that block. Often
/// the block holds the whole row, so such a loop gets a second version for a single trip, in which
/// the partial sums fuse away. They are computed in the same order.
void specializeSingleTrips(mlir::func::FuncOp kernel);

} // namespace tilewright
