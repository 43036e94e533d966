#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// On a module, the size of the last cache to plan for in place of this machine's.
inline constexpr char kCacheBytesAttribute[] = "tw.cache_bytes";

/// Tells the last stores of a fused kernel when to bypass the caches, which changes no result.
void streamLastStores(mlir::func::FuncOp kernel);

} // namespace tilewright
