#pragma once

#include "Analysis/Interval.h"

namespace tilewright::nvidia {

/// Rewrites the integer arithmetic of `block`, by what `ranges` proves of it. Operations on 64 bits
/// whose operands and result fit in 32 are done in 32, and signed divisions of values that are not
/// negative become unsigned. Each division in `byReciprocal` for which that is exact becomes a
/// multiplication. The operations that are replaced stay behind, unused.
void narrowArithmetic(mlir::Block &block, IntervalAnalysis &ranges,
                      llvm::function_ref<bool(mlir::Operation *)> byReciprocal);

/// Computes the 64-bit offsets of these `tt.addptr`s, which must fit, in 32 bits. The sums and
/// products on the way need not fit, since their low halves depend on low halves alone.
void narrowOffsets(llvm::ArrayRef<mlir::Operation *> steps);

/// The scalar of which `tensor` is a splat, looking through extensions and changes of shape.
mlir::Value scalarBehind(mlir::Value tensor);

} // namespace tilewright::nvidia
