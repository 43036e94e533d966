#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Rewrites each load and store of a block pointer under `root` into a masked one of a tensor of
/// pointers, and erases the block pointers. Fails with a diagnostic, changing nothing, unless each
/// is a chain of `tt.advance` on a `tt.make_tensor_ptr`, as `decouplePointers` leaves them.
mlir::LogicalResult expandBlockPointers(mlir::Operation *root);

} // namespace tilewright
