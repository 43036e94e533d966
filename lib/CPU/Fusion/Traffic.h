#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Tells the loads of fused loops how far ahead to prefetch, and their stores when to bypass the
/// caches. Neither changes a result.
void planTraffic(mlir::func::FuncOp kernel);

} // namespace tilewright
