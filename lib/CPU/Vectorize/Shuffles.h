#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// `scalar` in each of `width` lanes.
mlir::Value splat(Emitter &b, mlir::Value scalar, int64_t width);
/// The vector 0, 1, ... of integers.
mlir::Value iota(Emitter &b, mlir::Type element, int64_t width);
/// `width` lanes, of which lane `i` is lane `source(i)` of `first` followed by `second`.
mlir::Value shuffle(Emitter &b, mlir::Value first, mlir::Value second, int64_t width,
                    llvm::function_ref<int64_t(int64_t)> source);
int64_t widthOf(mlir::Value vector);

} // namespace tilewright
