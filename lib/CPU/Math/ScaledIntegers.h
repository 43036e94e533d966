#pragma once

#include "mlir/IR/Value.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tilewright {

/// If `operand`, of a dot, is a small integer times a broadcast scale, rounded to bf16, has that
/// computed in two operations. `isSmallInteger` tells whether a float is a whole number within 256
/// of zero.
void simplifyScaledInteger(mlir::Value operand,
                           llvm::function_ref<bool(mlir::Value)> isSmallInteger);

} // namespace tilewright
