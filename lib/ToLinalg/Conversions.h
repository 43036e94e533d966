// The parts of the conversion to linalg. Each `convert` function builds, at the emitter's
// insertion point, the values that replace an operation whose operands are converted already. It
// gives nothing if the operation is not of its kind.

#pragma once

#include "Dialect/Generics.h"

#include <optional>

namespace tilewright {

using Converted = std::optional<llvm::SmallVector<mlir::Value>>;

/// Rewrites each `tt.dot_scaled` in `root` as a `tt.dot` of its operands, decoded to f32 and
/// scaled. Fails, changing nothing, on a format or a shape of scales that it does not know.
mlir::LogicalResult expandScaledDots(mlir::Operation *root);

/// Turns every pointer below `root` into an `i64` byte address, and pointer arithmetic into
/// `arith`. Memory operations are left with operands of the wrong type, for `convertMemoryAccess`.
void replacePointersWithAddresses(mlir::Operation *root);

Converted convertElementwise(Emitter &b, mlir::Operation *op);
Converted convertMemoryAccess(Emitter &b, mlir::Operation *op);
Converted convertShapeChange(Emitter &b, mlir::Operation *op);
/// Reductions, scans, histograms and matmuls.
Converted convertAccumulation(Emitter &b, mlir::Operation *op);
/// `program` holds the three program ids.
Converted convertDebugging(Emitter &b, mlir::Operation *op, mlir::ValueRange program);

/// The sums of `tensor` along `axis`.
mlir::Value sumAlong(Emitter &b, mlir::Value tensor, unsigned axis);

/// Whether every lane of `condition`, a tensor or a scalar, is true.
mlir::Value allLanes(Emitter &b, mlir::Value condition);

/// `tensor` with elements of `type`. Integers are signed.
mlir::Value convertElements(Emitter &b, mlir::Value tensor, mlir::Type type);

} // namespace tilewright
