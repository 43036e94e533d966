// The steps of `convertTritonToPortableLinalg`, in their order. Each rewrites one converted kernel.

#pragma once

#include "ToLinalg/Portable/Buffers.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// The `tw.read` or `tw.write` that ends the body of a converted load or store.
struct LaneAccess {
  mlir::Value address, mask;
  /// What a store writes, or what a load gives in masked lanes.
  mlir::Value data;
  bool isLoad;

  static std::optional<LaneAccess> match(mlir::linalg::GenericOp generic);
};

/// Replaces the load or store `access` by one that computes its integer operands itself, lane by
/// lane, as far back as they are free of side effects. Selects of pointers thus become scalar.
mlir::linalg::GenericOp inlineIndexArithmetic(mlir::linalg::GenericOp access);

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

} // namespace tilewright
