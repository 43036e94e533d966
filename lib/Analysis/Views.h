// Which part of which buffer a pointer points to. Its type does not even say that it points to one,
// because Triton 3.9 has no address space for shared memory.

#pragma once

#include "Dialect/TW/PipeOps.h"

namespace tilewright {

/// Whether `op` is a load, store or atomic on shared memory. Its pointers are its first operand.
bool accessesBuffer(mlir::Operation *op);

/// Whether `op` does something with pointers into a buffer that `viewOf` cannot follow.
bool leaksBuffer(mlir::Operation *op);

/// The one view that `pointers` are computed from, or null.
tw::ViewOp viewOf(mlir::Value pointers);

/// Where `pointers` start in their view, if they are one block of it, in order and within bounds.
std::optional<llvm::SmallVector<int64_t>> blockOrigin(mlir::Value pointers);

} // namespace tilewright
