// Straight-line kernels for the operations that are no strips. Each replaces one tile on buffers.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Keeps the whole result in registers while it sums over the inner dimension.
void vectorizeProduct(mlir::linalg::LinalgOp op, const Target &target);

/// `op` has one lane along every axis that its `Crossing` does not describe.
void vectorizeTranspose(mlir::linalg::TransposeOp op, const Target &target);

} // namespace tilewright
