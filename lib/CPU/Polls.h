#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// A `tw.poll` asks the runtime once in so many trips.
inline constexpr int64_t kTripsPerPoll = 1024;

/// Begins each loop that may make more trips than that with a `tw.poll`. It comes before tiling,
/// whose loops are no longer than a block.
void insertPolls(mlir::func::FuncOp kernel);

} // namespace tilewright
