#pragma once

#include "CPU/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"

#include "mlir/IR/Operation.h"

namespace tilewright {

/// See `--tw-expand-math`. Fails, changing nothing, on an unknown function or float format.
mlir::LogicalResult expandMath(mlir::Operation *root, const Target &target);

/// See `--tw-simplify-exact-conversions`.
void simplifyExactConversions(mlir::ModuleOp module);

} // namespace tilewright
