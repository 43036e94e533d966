#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Makes each flattened kernel ask the checker (runtime/Check) before it touches memory. `checks`
/// is a set of `check::Checks`. The kernel gets a last parameter, the address of the checker.
mlir::LogicalResult insertChecks(mlir::ModuleOp module, uint32_t checks);

} // namespace tilewright
