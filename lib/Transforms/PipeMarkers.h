// Triton knows no `tw` operation, so ours travel through it as markers: a `tt.extern_elementwise`
// whose symbol is the operation's name, and whose library name is its attributes as text. A marker
// always has an operand and a result, and they are either all scalars or all tensors.

#pragma once

#include "mlir/IR/Builders.h"

namespace tilewright {

/// The name of the operation that `op` stands for; empty if it is no marker.
llvm::StringRef markedName(mlir::Operation *op);
/// Null, after a diagnostic, if they are malformed.
mlir::DictionaryAttr markedAttributes(mlir::Operation *marker);
llvm::SmallVector<mlir::Value> markedOperands(mlir::Operation *marker);

/// Without a `result` type, the marker's result means nothing.
mlir::Value createMarker(mlir::ImplicitLocOpBuilder &b, llvm::StringRef name,
                         mlir::DictionaryAttr attributes, mlir::ValueRange operands,
                         mlir::Type result = {}, bool isPure = false);

/// Replaces the `tw` operations below `root`, none of which may have regions, by markers.
void convertToMarkers(mlir::Operation *root);
/// The reverse, without verification. Markers that name no operation stay.
mlir::LogicalResult convertFromMarkers(mlir::Operation *root);

} // namespace tilewright
