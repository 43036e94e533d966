// Which generics become loops, and which are recomputed inside the loops that use them.
//
// A store, a reduction and a scan are always loops. Elementwise work, loads included, is inlined
// into them, unless
//  - it is costly, and two loops or a broadcast would repeat it;
//  - it is a load, and memory may change before the loop runs; or
//  - something other than a generic needs the whole tensor.
// Such a value stays a tensor. A reduction that reads it can store it too, and so can the loop of a
// value that is yielded with it. Otherwise it gets a loop of its own.
// Values that are regular along some axis (addresses and masks, mostly) are inlined however often
// they are used: the vectorizer must see them, and then they cost next to nothing.

#pragma once

#include "CPU/Target/Tuning.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

struct FusionPlan {
  struct Loop {
    mlir::linalg::GenericOp root;
    /// Elementwise generics of the same extents, whose results this loop stores on its way.
    llvm::SmallVector<mlir::linalg::GenericOp> guests;
    /// A reduction across rows takes this many in each step, to touch its totals less often.
    int64_t rowsPerStep = 1;
  };

  /// In reverse program order.
  llvm::SmallVector<Loop> loops;
  /// The generics that their users recompute.
  llvm::DenseSet<mlir::Operation *> inlined;

  static FusionPlan make(mlir::func::FuncOp kernel, const Tuning &tuning);
};

} // namespace tilewright
