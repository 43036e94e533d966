#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Defines the integer divisions of TTIR whose masked-off lanes might divide by zero or overflow.
/// Triton runs LLVM's optimizer itself, so the guard must be in place by then.
void guardMaskedDivisors(mlir::ModuleOp module);

} // namespace tilewright::nvidia
