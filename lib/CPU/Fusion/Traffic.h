#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// On a module, the size of the last cache to plan for in place of this machine's.
inline constexpr char kCacheBytesAttribute[] = "tw.cache_bytes";

/// Tells the loads of fused loops how far ahead to prefetch, and their stores when to bypass the
/// caches. Neither changes a result.
void planTraffic(mlir::func::FuncOp kernel);

} // namespace tilewright
