#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Replaces a generic on buffers, tiled to one strip, by loops over vectors.
void vectorizeStrip(mlir::linalg::GenericOp op, const Target &target);

} // namespace tilewright
