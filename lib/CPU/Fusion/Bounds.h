#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Emits scalar code, ahead of a generic, that computes the least and the greatest value that an
/// integer of its body takes in any lane. `IntervalAnalysis` cannot tell those, since they depend
/// on the kernel's arguments.
class BoundsEmitter {
public:
  /// Signed, inclusive, and of the value's own type.
  struct Bounds {
    mlir::Value low, high;
  };

  BoundsEmitter(Emitter &b, mlir::linalg::GenericOp op);

  /// Empty if `value` depends on memory, or on an operation without a rule.
  std::optional<Bounds> of(mlir::Value value);

  /// True at run time if all bounds given so far hold. They do not if some sum wraps, or a
  /// division has a negative operand.
  mlir::Value hold() const { return valid; }

private:
  std::optional<Bounds> compute(mlir::Operation *op);
  std::optional<Bounds> ofBinary(mlir::Operation *op, Bounds left, Bounds right);
  Bounds narrow(Bounds wide, mlir::Type type);
  /// The sum, difference or product that `op` computes, which is required not to wrap.
  mlir::Value exactly(mlir::Operation *op, mlir::Value left, mlir::Value right);
  void require(Emitter::Predicate predicate, mlir::Value value, int64_t limit);

  Emitter &b;
  mlir::linalg::GenericOp op;
  mlir::Value valid;
  llvm::DenseMap<mlir::Value, std::optional<Bounds>> known;
};

} // namespace tilewright
