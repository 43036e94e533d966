#pragma once

// Integer operations that x86 has no vector instruction for.

#include "CPU/Math/Lanes.h"

namespace tilewright {

struct DivisionKind {
  bool isSigned;
  bool wantsRemainder;
};

/// Whether `divide` beats what LLVM does for this divisor: it is a vector, and no constant.
bool shouldExpandDivision(mlir::Value divisor);

/// Divides exactly, rounding toward zero. Dividing by zero divides by one, and the overflowing
/// quotient wraps: masked-off lanes hold anything, and must not trap.
Lanes divide(Lanes dividend, Lanes divisor, DivisionKind division);

/// The high half of each full product.
Lanes multiplyHigh(Lanes a, Lanes b, bool isSigned);

} // namespace tilewright
