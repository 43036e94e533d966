#pragma once

// Integer operations that have no vector instruction, or only a slow scalar one.

#include "CPU/Math/Lanes.h"

namespace tilewright {

struct DivisionKind {
  bool isSigned;
  bool wantsRemainder;
};

/// Whether `divide` beats what LLVM does for `division`. The divisor must not be a constant. It may
/// be a vector, or a 32-bit scalar that each program computes once and then divides by in a loop.
bool shouldExpandDivision(mlir::Operation *division);

/// Divides exactly, rounding toward zero. Dividing by zero divides by one, and the overflowing
/// quotient wraps: masked-off lanes hold anything, and must not trap.
Lanes divide(Lanes dividend, Lanes divisor, DivisionKind division);

/// The high half of each full product.
Lanes multiplyHigh(Lanes a, Lanes b, bool isSigned);

} // namespace tilewright
