#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Makes the `scf` operations and selects under `root` carry integers in place of block pointers
/// and of pointer tensors that change, as `PointerPlan` decides, and lists those slots of each loop
/// in its `PointerDescriptorBoundary`. Fails, changing nothing, only if such a list is malformed.
mlir::LogicalResult decouplePointers(mlir::Operation *root);

} // namespace tilewright
