#pragma once

// Lets numerical code read as formulas: `fma(x, 0.5, 1) * y` emits the operations that compute it,
// on a scalar or on a vector alike.

#include "CPU/Target/Target.h"
#include "Dialect/Emitter.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <concepts>
#include <variant>

namespace tilewright {

/// A builder that knows the processor and the module.
struct MathEmitter : Emitter {
  /// Inserts before `op`, with its location.
  MathEmitter(mlir::Operation *op, const Target &target)
      : Emitter(op), target(target), module(op->getParentOfType<mlir::ModuleOp>()) {}

  const Target &target;
  /// Where functions are declared.
  mlir::ModuleOp module;
};

/// A scalar or a 1-D vector, of floats or of integers.
class Lanes {
public:
  Lanes(MathEmitter &emitter, mlir::Value value) : builder(&emitter), value(value) {}

  operator mlir::Value() const { return value; }
  MathEmitter &emitter() const { return *builder; }
  mlir::Type type() const { return value.getType(); }
  mlir::Type element() const { return mlir::getElementTypeOrSelf(value); }
  unsigned width() const { return element().getIntOrFloatBitWidth(); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(element()); }
  /// This shape, with another element type.
  mlir::Type typeWith(mlir::Type element) const;

  /// Emits `Op` on these lanes and `others`.
  template <typename Op, typename... Others>
  Lanes apply(Others... others) const {
    return {*builder, Op::create(*builder, value, mlir::Value(others)...)};
  }
  /// Emits the cast `Op`, unless the elements have that type already.
  template <typename Op>
  Lanes cast(mlir::Type to) const {
    return to == element() ? *this : Lanes(*builder, Op::create(*builder, typeWith(to), value));
  }

  /// The same bits as an integer, or as `to`.
  Lanes bits() const { return as(builder->getIntegerType(width())); }
  Lanes as(mlir::Type to) const { return cast<mlir::arith::BitcastOp>(to); }
  /// Truncates or extends an integer.
  Lanes resize(unsigned width, bool isSigned = false) const {
    return {*builder, builder->resize(value, typeWith(builder->getIntegerType(width)), isSigned)};
  }
  /// Converts between f32 and f64.
  Lanes toF32() const { return cast<mlir::arith::TruncFOp>(builder->getF32Type()); }
  Lanes toF64() const { return cast<mlir::arith::ExtFOp>(builder->getF64Type()); }

private:
  MathEmitter *builder;
  mlir::Value value;
};

/// An operand in a formula: lanes, or a number that takes the type of the lanes beside it.
class Term {
public:
  Term(Lanes lanes) : term(lanes) {}
  Term(double number) : term(number) {}
  template <std::integral Integer>
  Term(Integer number) : term(static_cast<int64_t>(number)) {}

  /// The lanes, or null for a number.
  const Lanes *lanes() const { return std::get_if<Lanes>(&term); }
  /// The lanes, or the number as a constant of the type of `model`.
  Lanes like(Lanes model) const;

private:
  std::variant<Lanes, double, int64_t> term;
};

// At least one operand of each must be lanes. Integers compare as signed, and `>>` shifts in zeros.
// Of the comparisons, only `!=` is true of a NaN.
Lanes operator+(Term a, Term b);
Lanes operator-(Term a, Term b);
Lanes operator*(Term a, Term b);
Lanes operator/(Term a, Term b);
Lanes operator&(Term a, Term b);
Lanes operator|(Term a, Term b);
Lanes operator^(Term a, Term b);
Lanes operator<<(Term a, Term b);
Lanes operator>>(Term a, Term b);
Lanes operator<(Term a, Term b);
Lanes operator<=(Term a, Term b);
Lanes operator>(Term a, Term b);
Lanes operator>=(Term a, Term b);
Lanes operator==(Term a, Term b);
Lanes operator!=(Term a, Term b);
Lanes operator-(Lanes a);

Lanes select(Lanes condition, Term ifTrue, Term ifFalse);
/// One instruction each. They give `x` if either operand is a NaN.
Lanes atLeast(Lanes x, Term bound);
Lanes atMost(Lanes x, Term bound);
Lanes isNan(Lanes x);
Lanes abs(Lanes x);
Lanes sqrt(Lanes x);
Lanes copySign(Term magnitude, Lanes sign);
/// `a * b + c`, rounded once where the target can and twice elsewhere.
Lanes mulAdd(Lanes a, Term b, Term c);
/// Whether the target has `scaleOrZero` for these lanes.
bool canScale(Lanes x);
/// `x * 2^exponent`, for a whole `exponent` of the same type, or zero where `keep` is false.
Lanes scaleOrZero(Lanes x, Lanes exponent, Lanes keep);
/// `coefficients[0] + coefficients[1] * x + ...`
Lanes polynomial(Lanes x, llvm::ArrayRef<double> coefficients);

/// Runs `rare` if `condition` holds in any lane, and otherwise `usual`.
Lanes ifAny(Lanes condition, llvm::function_ref<Lanes()> rare, llvm::function_ref<Lanes()> usual);

/// Calls the scalar function `name`, which must be pure, on each lane. Declares it in the enclosing
/// module unless it is there.
Lanes callPerLane(llvm::StringRef name, llvm::ArrayRef<Lanes> arguments, mlir::Type result);
/// The C library's double-precision function `name`, rounded to the type of the float arguments.
Lanes libm(llvm::StringRef name, llvm::ArrayRef<Lanes> arguments);

} // namespace tilewright
