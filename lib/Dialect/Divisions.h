#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// An integer quotient or remainder of `arith`.
bool isDivision(mlir::Operation *op);

/// Defines such an operation for all operands, with the results of `guardDivision`. It serves IR
/// that someone else takes through LLVM, where that guard cannot be run.
void guardDivisor(mlir::Operation *division);

} // namespace tilewright
