#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// MLIR's verifier rejects a linalg operation with both tensors and memrefs. This converts its
/// inputs to the kind of its outputs, so it is for IR that is not yet verified. Fails with a
/// diagnostic on an operation that has both kinds of output.
mlir::LogicalResult normalizeMixedOperands(mlir::Operation *root);

} // namespace tilewright
