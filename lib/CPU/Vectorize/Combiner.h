#pragma once

#include "Dialect/Emitter.h"
#include "Dialect/TW/Ops.h"

namespace tilewright {

using Values = llvm::SmallVector<mlir::Value>;

/// Clones a lane-wise operation onto `operands`, which are vectors of `width` lanes.
mlir::Operation *cloneOnVectors(Emitter &b, mlir::Operation &op, mlir::ValueRange operands,
                                int64_t width);

/// Applies the region of a `tw.combine` to vectors, in the groupings that associativity allows.
class Combiner {
public:
  /// If `isInOrder`, each lane on the left comes wholly before its partner on the right.
  Combiner(Emitter &b, tw::CombineOp op, bool isInOrder = false)
      : b(b), op(op), isInOrder(isInOrder) {}

  /// Lane by lane. Earlier elements go on the left.
  Values apply(mlir::ValueRange left, mlir::ValueRange right);
  /// Just `right` if `isFirst`.
  Values applyUnlessFirst(mlir::Value isFirst, mlir::ValueRange left, mlir::ValueRange right);
  /// Combines lanes until `width` are left. Like a GPU, this takes the region to commute.
  Values narrow(Values vectors, int64_t width);
  /// The running totals over the lanes of a vector.
  Values scan(Values vectors);

  /// The value that changes nothing, if the region is one operation that has one; else null.
  mlir::TypedAttr identity();

  /// The comparison of an argmax or argmin that gives ties to the first position; else null.
  mlir::Operation *orderOfSearch();

private:
  bool isLeftEarlier(mlir::Operation &inner);

  Emitter &b;
  tw::CombineOp op;
  bool isInOrder;
};

} // namespace tilewright
