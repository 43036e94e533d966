// The steps of `convertTritonToPortableLinalg`, in their order. Each rewrites one converted kernel.

#pragma once

#include "ToLinalg/Portable/Buffers.h"

namespace tilewright {

/// Turns each load and store that is a box of a strided array into a copy from or to a view. Where
/// only run time can tell, the lane-wise form stays on the other side of a branch.
void copyStridedAccesses(mlir::func::FuncOp kernel, const Buffers &buffers);

/// Turns reductions into `linalg.reduce` and splats into `linalg.fill`.
void useNamedOperations(mlir::func::FuncOp kernel);

/// Turns each generic whose lanes have side effects or an order into loops. Other compilers are
/// free to fuse, repeat and reorder the lanes of a generic.
void sequenceLanes(mlir::func::FuncOp kernel);

/// Replaces the scalar operations of `tw` where upstream has an equivalent, and guards divisions.
void replaceScalarOperations(mlir::func::FuncOp kernel, const Buffers &buffers);

/// Where a `memref.reinterpret_cast` has an offset into a `memref.view`, moves the offset into the
/// view's address, and gives the cast and its subviews layouts that start from zero. Users whose
/// operand types are declared elsewhere, such as yields, calls and returns, keep the old memref.
void rebaseViews(mlir::Operation *root);

} // namespace tilewright
