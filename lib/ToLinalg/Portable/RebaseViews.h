#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Where a `memref.reinterpret_cast` has an offset into a `memref.view`, moves the offset into the
/// view's address, and gives the cast and its subviews layouts that start from zero. Users whose
/// operand types are declared elsewhere, such as yields, calls and returns, keep the old memref.
void rebaseViews(mlir::Operation *root);

} // namespace tilewright
