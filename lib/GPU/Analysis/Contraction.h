// Where a multiply-add rounds once or twice by accident.
//
// LLVM contracts `a * b + c` into one instruction if it sees the product as the sum's operand. So
// whatever brings the two together, or parts them, changes the last bit of the result.

#pragma once

#include "GPU/Analysis/AxisInfo.h"

namespace tilewright::nvidia {

/// A select between a product and a sum, which LLVM may fold if it learns more of the condition:
/// from an unsigned division, or from a layout that fixes some bits of a lane's index.
bool isFoldableSelect(mlir::Operation *op);
bool holdsFoldableSelect(mlir::Operation *root);

/// Such a select, or a sum of two products of which one is broadcast. LLVM contracts the product
/// that has fewer uses in a thread.
bool contractsByLayout(mlir::Operation *op);

/// A sum with a product that is broadcast first, so that a layout may come between the two.
bool addsBroadcastProduct(mlir::Operation *op);

/// A sum in a TTIR kernel that Triton may part from its product by a conversion, or cease to, if it
/// concludes `after` in place of `before`; or null.
mlir::Operation *sumThatConversionsMayPart(mlir::Operation *kernel, const AxisInfo &before,
                                           const AxisInfo &after);

} // namespace tilewright::nvidia
