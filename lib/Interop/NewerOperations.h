#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Rewrites operations that came after Triton 3.6 in terms of those that our dialect has. What
/// cannot be expressed, such as a poll with a timeout, stays for a later pass to refuse.
/// The module must be valid. Returns whether it changed, and then needs to be verified again.
bool expandNewerOperations(mlir::ModuleOp module);

} // namespace tilewright
