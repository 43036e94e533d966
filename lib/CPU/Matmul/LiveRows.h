#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Emits the number of a matrix product's first rows beyond which no row is ever stored, as when a
/// block of 16 rows serves a batch of one. Null if that cannot be known before the product.
mlir::Value emitLiveRows(mlir::linalg::LinalgOp product);

} // namespace tilewright
