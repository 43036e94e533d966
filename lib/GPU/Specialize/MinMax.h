#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Rewrites `a * (a <= b) + b * (b < a)` as a minimum, and its like as a maximum.
void formMinMax(mlir::ModuleOp module);

} // namespace tilewright::nvidia
