#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// An integer quotient or remainder of `arith`.
bool isDivision(mlir::Operation *op);

/// The division `x / d`, if `value` is `x / d * d`; or null.
mlir::Operation *quotientOfMultiple(mlir::Value value);

/// The same if `value` is `x - x / d * d`.
mlir::Operation *quotientOfRemainder(mlir::Value value);

/// Defines a division for all operands, with the results of `guardDivision`. It serves IR
/// that someone else takes through LLVM, where that guard cannot be run.
void guardDivisor(mlir::Operation *division);

} // namespace tilewright
