#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Rewrites arithmetic on tensors of shape 2x2x...x2 as arithmetic on one axis, and the exchange of
/// pairs, `x ^ xor_sum(x, axis)`, as a `tt.gather` from lane `i ^ stride`. Tensors must have no
/// layout. What it does not know stays as it is, between reshapes.
void flattenHypercubes(mlir::Operation *root);

} // namespace tilewright
