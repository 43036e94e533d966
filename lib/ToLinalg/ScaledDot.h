#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Rewrites each `tt.dot_scaled` in `root` as a `tt.dot` of its operands, decoded to f32 and
/// scaled. Fails, changing nothing, on a format or a shape of scales that it does not know.
mlir::LogicalResult expandScaledDots(mlir::Operation *root);

} // namespace tilewright
