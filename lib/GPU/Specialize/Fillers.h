#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Puts a select in place of each `other` that Triton might get wrong once a load is wider.
void selectFillers(mlir::ModuleOp module);

} // namespace tilewright::nvidia
