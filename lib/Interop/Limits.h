// Input that would crash, or exhaust the stack or the memory of, MLIR's parser, verifier or
// printer.

#pragma once

#include "mlir/Support/LLVM.h"

namespace mlir {
class MLIRContext;
class Operation;
} // namespace mlir

namespace tilewright {

/// Refuses text whose brackets nest too deeply or whose aliases multiply too far, and linalg that
/// its parser would misread. An alias counts as its definition. The diagnostic calls the text
/// `name`.
mlir::LogicalResult checkTextLimits(llvm::StringRef text, llvm::StringRef name,
                                    mlir::MLIRContext &context);

/// Refuses values with so many elements that counting them might overflow.
mlir::LogicalResult checkShapeLimits(mlir::Operation *root);

} // namespace tilewright
