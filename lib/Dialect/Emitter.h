#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace tilewright {

/// A builder with short names for integer arithmetic, on scalars or vectors. Everything folds as
/// it is built, so callers need no cases for strides of 1 or masks that are always true.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Value = mlir::Value;
  using Predicate = mlir::arith::CmpIPredicate;

  /// Inserts before `op`, with its location.
  explicit Emitter(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// `value`, wrapped to the width of `type`.
  Value integer(mlir::Type type, int64_t value);
  Value i64(int64_t value) { return integer(getI64Type(), value); }
  Value index(int64_t value) { return integer(getIndexType(), value); }
  Value boolean(bool value) { return integer(getI1Type(), value ? 1 : 0); }
  Value zero(mlir::Type type) { return mlir::arith::ConstantOp::create(*this, getZeroAttr(type)); }
  /// What a sum of this scalar type starts from. +0 would lose the sign of a sum of negative zeros.
  mlir::TypedAttr emptySum(mlir::Type type) {
    return llvm::isa<mlir::FloatType>(type) ? mlir::TypedAttr(getFloatAttr(type, -0.0))
                                            : getZeroAttr(type);
  }

  Value add(Value a, Value b) { return createOrFold<mlir::arith::AddIOp>(a, b); }
  Value sub(Value a, Value b) { return createOrFold<mlir::arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<mlir::arith::MulIOp>(a, b); }
  Value add(Value a, int64_t b) { return add(a, integer(a.getType(), b)); }
  Value mul(Value a, int64_t b) { return mul(a, integer(a.getType(), b)); }
  Value both(Value a, Value b) { return createOrFold<mlir::arith::AndIOp>(a, b); }
  Value either(Value a, Value b) { return createOrFold<mlir::arith::OrIOp>(a, b); }
  Value negate(Value a) { return createOrFold<mlir::arith::XOrIOp>(a, integer(a.getType(), -1)); }
  Value select(Value condition, Value a, Value b) {
    return createOrFold<mlir::arith::SelectOp>(condition, a, b);
  }
  Value compare(Predicate predicate, Value a, Value b) {
    return createOrFold<mlir::arith::CmpIOp>(predicate, a, b);
  }
  Value compare(Predicate predicate, Value a, int64_t b) {
    return compare(predicate, a, integer(a.getType(), b));
  }

  /// Extends or truncates an integer or index to `type`.
  Value resize(Value value, mlir::Type type, bool isSigned = true);
  Value bitcast(Value value, mlir::Type type);

  /// An `scf.if`, or just one side if `condition` is a constant. Both sides give values of the
  /// same types; without results, `otherwise` may be empty.
  using Side = llvm::function_ref<llvm::SmallVector<Value>()>;
  llvm::SmallVector<Value> branch(Value condition, mlir::TypeRange types, Side then,
                                  Side otherwise = {});

  /// An `scf.for` over [begin, end) that carries `state`.
  using Step = llvm::function_ref<llvm::SmallVector<Value>(Value, mlir::ValueRange)>;
  llvm::SmallVector<Value> loop(Value begin, Value end, int64_t step, mlir::ValueRange state,
                                Step body);

  /// An `scf.while` that runs `body` and then tests: it gives whether to go on, and updates
  /// `state`.
  using Round = llvm::function_ref<Value(llvm::SmallVector<Value> &)>;
  mlir::Operation *repeat(mlir::ValueRange state, Round body);
};

/// A tensor like `type` but of `element`s, or just `element` if `type` is no tensor.
mlir::Type withElement(mlir::Type type, mlir::Type element);

inline bool isIndexWidth(mlir::Type type) { return type.isInteger(32) || type.isInteger(64); }

/// The width of an integer, index or float type, or of its elements.
unsigned elementBits(mlir::Type type);
/// The bytes that an element takes in memory.
inline int64_t elementBytes(mlir::Type type) { return (elementBits(type) + 7) / 8; }

} // namespace tilewright
