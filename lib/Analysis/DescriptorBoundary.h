#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Names the `array<i32>` on an `scf.for` or `scf.while` that lists which of its initial values are
/// parts of pointers.
constexpr llvm::StringLiteral kDescriptorBoundary = "PointerDescriptorBoundary";

/// Fails with a diagnostic for each such attribute under `root` that is on no loop, has another
/// type, or lists a slot twice, out of range, or of a type that is no part of a pointer.
mlir::LogicalResult verifyDescriptorBoundaries(mlir::Operation *root);

} // namespace tilewright
