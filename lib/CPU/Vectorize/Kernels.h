#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Replaces one tile on buffers by straight-line code. `op` has one lane along every axis that its
/// `Crossing` does not describe.
void vectorizeTranspose(mlir::linalg::TransposeOp op, const Target &target);

} // namespace tilewright
