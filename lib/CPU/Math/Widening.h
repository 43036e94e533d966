// Moves arithmetic on narrow floats to f32, where the narrowing afterwards costs next to nothing.

#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// `value` in f32, if it holds narrower floats; or else itself.
mlir::Value widenToF32(Emitter &b, mlir::Value value);

/// A copy of `op` that takes `operands` and gives f32.
mlir::Value cloneInF32(Emitter &b, mlir::Operation *op, mlir::ValueRange operands);

/// Replaces `op` by a narrowing of `wide` that is marked `tw.exact`.
void replaceByExactNarrowing(Emitter &b, mlir::Operation *op, mlir::Value wide);

} // namespace tilewright
