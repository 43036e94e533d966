#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Makes visible what control flow does not change. A block pointer carries its strides through
/// every loop, for one, and only as constants do they show that its rows are contiguous.
void forwardInvariantState(mlir::Operation *root);

} // namespace tilewright
