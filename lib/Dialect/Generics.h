// Building `linalg.generic` on statically shaped tensors.

#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// A tensor, and the element of it that each lane reads.
struct LaneOperand {
  mlir::Value value;
  /// Null for the lane's own element.
  mlir::AffineMap map = {};

  LaneOperand(mlir::Value value, mlir::AffineMap map = {}) : value(value), map(map) {}
};

/// Builds the scalar code of one lane from the operands' elements, and gives its results.
using LaneBody = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::ValueRange)>;

/// Runs `body` on every lane of `shape`, and gives one tensor for each of its results. Scalar and
/// splat operands reach the body directly. With an empty shape the body is built in place.
llvm::SmallVector<mlir::Value> mapLanes(Emitter &b, llvm::ArrayRef<int64_t> shape,
                                        llvm::ArrayRef<LaneOperand> operands, LaneBody body);

/// Wraps `body`, whose arguments are the elements of `inputs` and `outputs`, in a generic with the
/// given loop extents. A loop that some output ignores is a reduction. If no operand spans a loop,
/// an unread input is added that does, since a generic has no other way to state its extents.
mlir::linalg::GenericOp createGeneric(Emitter &b, llvm::ArrayRef<int64_t> extents,
                                      llvm::ArrayRef<LaneOperand> inputs,
                                      llvm::ArrayRef<LaneOperand> outputs,
                                      std::unique_ptr<mlir::Block> body);

mlir::Value emptyTensor(Emitter &b, llvm::ArrayRef<int64_t> shape, mlir::Type element);
mlir::Value splatTensor(Emitter &b, llvm::ArrayRef<int64_t> shape, mlir::Value scalar);

/// The tensor of `shape` whose lanes hold the elements of `source` that `map` names.
mlir::Value viewOf(Emitter &b, mlir::Value source, mlir::AffineMap map,
                   llvm::ArrayRef<int64_t> shape);

/// The order of `rank` axes in which two have changed places.
llvm::SmallVector<int64_t> swapping(size_t rank, int64_t first, int64_t second);

/// A `linalg.transpose` whose axis `i` is axis `order[i]` of `source`.
mlir::Value transposeOf(Emitter &b, mlir::Value source, llvm::ArrayRef<int64_t> order);

/// `accumulator` plus the product of two matrices, or of two batches of them.
mlir::Value createMatmul(Emitter &b, mlir::ValueRange operands, mlir::Value accumulator);

/// The scalar that fills `tensor`, or null.
mlir::Value splatValue(mlir::Value tensor);

/// The position of the current lane, inside a generic with `rank` loops.
llvm::SmallVector<mlir::Value> laneIndices(Emitter &b, unsigned rank);

/// The number of the current lane in row-major order, inside a generic of these `extents`.
mlir::Value laneNumber(Emitter &b, llvm::ArrayRef<int64_t> extents);

/// The element that an indexing map, whose results are loops or constants, gives at `position`.
llvm::SmallVector<mlir::Value> indicesAt(Emitter &b, mlir::AffineMap map,
                                         mlir::ValueRange position);

/// Recomputes `value`, of a generic's body, for the lane at `position`, from the values that are
/// `isAtHand` where `b` stands. A body's argument is extracted from its tensor.
mlir::Value valueAtLane(Emitter &b, mlir::Value value, mlir::ValueRange position,
                        mlir::IRMapping &copies, llvm::function_ref<bool(mlir::Value)> isAtHand);

/// The shape of a tensor or buffer; empty for a scalar.
llvm::ArrayRef<int64_t> shapeOf(mlir::Value value);

} // namespace tilewright
