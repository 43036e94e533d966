#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Turns the markers of `tilewright.tle` into verified `tw` operations, in a flattened kernel that
/// starts with its buffers and pipes. Every access to shared memory then has a `viewOf`. Fails with
/// a diagnostic if the kernel breaks a rule, and does nothing to one without markers.
mlir::LogicalResult importPipes(mlir::ModuleOp module);

} // namespace tilewright
