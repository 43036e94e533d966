// What the body of a `linalg.generic` does.

#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// The last axis that has more than one lane, or else the last. Buffers are contiguous along it.
unsigned innermostAxis(llvm::ArrayRef<int64_t> shape);

/// The loop that a reduction or scan runs along.
unsigned reductionAxis(mlir::linalg::GenericOp op);

/// Whether `op` is a constant, or computes from its operands alone, lane by lane.
bool isArithmetic(mlir::Operation &op);

/// Whether the body can run on several lanes at once: it has no atomics, branches or output.
bool isVectorizable(mlir::linalg::GenericOp op);

/// Whether `op` computes one tensor, lane by lane, and changes no memory.
bool isElementwise(mlir::linalg::GenericOp op);

/// The generic that computes `tensor` if it is elementwise, or null.
mlir::linalg::GenericOp elementwiseProducer(mlir::Value tensor);

/// Whether `op` only rearranges or repeats the elements of its one input.
bool isView(mlir::linalg::GenericOp op);

/// The tensors whose elements the body reads, through its arguments or `tensor.extract`.
llvm::SmallVector<mlir::Value> sourceTensors(mlir::linalg::GenericOp op);

/// Whether `tensor` depends on positions and scalars alone.
bool isComputedFromIndices(mlir::Value tensor);

/// Whether `value`, of the body of `op`, depends on the lane's position and on scalars alone.
bool isIndexArithmetic(mlir::linalg::GenericOp op, mlir::Value value);

/// Whether `op`, or anything in it, may change the user's memory.
bool mayWriteMemory(mlir::Operation *op);

/// The operands of the `and`s in a body that make up `mask`, apart from the constant true.
llvm::SmallVector<mlir::Value> conjunctsOf(mlir::Value mask);

/// About how many simple vector instructions a lane-wise operation takes.
unsigned laneCost(mlir::Operation *op);

/// The first operation of type `OpT` in the body, or null.
template <typename OpT>
OpT firstInBody(mlir::linalg::GenericOp op) {
  auto found = op.getBody()->template getOps<OpT>();
  return found.empty() ? OpT() : *found.begin();
}

} // namespace tilewright
