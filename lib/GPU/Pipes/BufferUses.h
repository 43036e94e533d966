#pragma once

#include "Dialect/TW/PipeOps.h"

namespace tilewright::nvidia {

/// The worker that runs `op`; null for the kernel's own warps.
mlir::Region *workerOf(mlir::Operation *op);

/// The view that a `tw` load, store or copy goes through; null for any other operation.
tw::ViewOp accessedView(mlir::Operation *op);

/// The loads, stores and copies of a buffer.
llvm::SmallVector<mlir::Operation *> accessesOf(tw::AllocOp buffer);

/// Whether `op` gives the elements of its one operand, elsewhere or in another order.
bool onlyMoves(mlir::Operation *op);

/// The operation that gave a block its elements, before Triton moved them. It may be null.
struct Source {
  mlir::Operation *op;
  bool isTransposed;

  static Source of(mlir::Value block);
};

/// Whether `op` is a store to a slot that becomes one `cp.async` with the load of its value.
bool isAsyncStore(mlir::Operation *op);

/// The block of a view that a load has read.
struct LoadedBlock {
  tw::ViewOp view;
  llvm::ArrayRef<int64_t> origin, sizes;
};

/// Whether `op`, or anything inside it, may change that block, or let another partition.
bool mayOverwrite(mlir::Operation *op, LoadedBlock read);

} // namespace tilewright::nvidia
