#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// The values of Triton's IR below `root` in which -0 for +0 might change what the kernel does. The
/// maximum `m` of a softmax is not among them: it changes at most the sign of a zero in `x - m`,
/// and `exp` gives 1 for both.
llvm::SetVector<mlir::Value> valuesWithVisibleZeroSign(mlir::Operation *root);

/// Whether `value` is picked among absolute values and constants from +0 up, as a scale often is.
bool isNeverNegativeZero(mlir::Value value);

} // namespace tilewright
