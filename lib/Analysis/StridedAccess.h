// Recognises a load or store that is a box of a strided array, from the terms of its lanes.

#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <optional>

namespace tilewright {

/// All values are scalars in or around the body of one `linalg.generic`. Each one that differs
/// between lanes is built from `linalg.index` by sums, casts, and products and selects whose other
/// operand is the same in all lanes.
struct StridedAccess {
  /// The part `lane <predicate> limit` of the mask, which cuts one axis short at one end.
  struct Bound {
    mlir::Value lane, limit;
    mlir::arith::CmpIPredicate predicate;
    unsigned axis;
    int64_t stride; ///< Of `lane`, along `axis`. Not 0.
  };
  /// A value that is extended or compared, and so must stay within its type's range.
  struct Unwrapped {
    mlir::Value value;
    bool isSigned;
  };

  llvm::SmallVector<Bound> bounds;
  /// The parts of the mask that are the same in all lanes.
  llvm::SmallVector<mlir::Value> conditions;
  /// The description holds if none of these wraps. Inner ones come first.
  llvm::SmallVector<Unwrapped> unwrapped;

  static std::optional<StridedAccess> match(mlir::linalg::GenericOp generic, mlir::Value address,
                                            mlir::Value mask);
};

/// How many low bits of the scalar `value` are sure to be 0.
unsigned knownTrailingZeros(mlir::Value value);

} // namespace tilewright
