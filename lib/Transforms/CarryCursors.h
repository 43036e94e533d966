#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Replaces `i % c` and `i // c % 2` in the loops below `root` by loop state, or by masks, where
/// that is the same and cheaper. Returns whether it changed anything.
bool carryCursors(mlir::Operation *root);

} // namespace tilewright
