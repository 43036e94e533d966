#pragma once

#include "Dialect/TW/PipeOps.h"

namespace tilewright::nvidia {

/// The worker that runs `op`; null for the kernel's own warps.
mlir::Region *workerOf(mlir::Operation *op);

/// The view that a `tw` load, store or copy goes through; null for any other operation.
tw::ViewOp accessedView(mlir::Operation *op);

/// The loads, stores and copies of a buffer.
llvm::SmallVector<mlir::Operation *> accessesOf(tw::AllocOp buffer);

/// The block of a view that a load has read.
struct LoadedBlock {
  tw::ViewOp view;
  llvm::ArrayRef<int64_t> origin, sizes;
};

/// Whether `op`, or anything inside it, may change that block, or let another partition.
bool mayOverwrite(mlir::Operation *op, LoadedBlock read);

} // namespace tilewright::nvidia
