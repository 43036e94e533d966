#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Unrolls the short loops that only load and compute lane by lane, such as those over the taps of
/// a filter. Their trips then fuse, and the blocks that they carried stay in registers.
void unrollFewTrips(mlir::func::FuncOp kernel);

} // namespace tilewright
