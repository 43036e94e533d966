// Which of a kernel's arguments a pointer is computed from.
//
// The trail leads through pointer arithmetic, changes of shape, choices and control flow, and also
// through integers while only offsets are added to them. It ends at a load.

#pragma once

#include "mlir/IR/Value.h"

namespace tilewright {

/// Whether `op` only moves the lanes of its operands about, as a broadcast does.
bool movesLanes(mlir::Operation *op);

/// The values whose addresses `value` has, give or take an offset.
llvm::SmallVector<mlir::Value> addressSources(mlir::Value value);

/// The values at which the trail from `pointers` ends.
llvm::SmallVector<mlir::Value> basesOf(mlir::Value pointers);

/// The same for an `i64` address in a kernel that is converted to linalg. Null if there are
/// several.
mlir::Value baseOfAddress(mlir::Value address);

struct Provenance {
  /// Pointer parameters of the kernel.
  llvm::SmallVector<mlir::BlockArgument> arguments;
  /// Some lane may come from none of them.
  bool isOpen = false;

  static Provenance of(mlir::Value pointers);

  bool mayOverlap(const Provenance &other) const;
};

} // namespace tilewright
