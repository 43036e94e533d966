#include "CPU/Math/Lanes.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {

Type Lanes::typeWith(Type element) const {
  auto vector = dyn_cast<VectorType>(type());
  return vector ? Type(vector.clone(element)) : element;
}

Lanes Term::like(Lanes model) const {
  if (const Lanes *own = lanes())
    return *own;
  MathEmitter &b = model.emitter();
  const int64_t *integer = std::get_if<int64_t>(&term);
  assert((integer || model.isFloat()) && "a fraction beside integer lanes");
  if (!model.isFloat())
    return {b, b.integer(model.type(), *integer)};
  TypedAttr number = b.getFloatAttr(model.element(), integer ? static_cast<double>(*integer)
                                                             : *std::get_if<double>(&term));
  if (auto vector = dyn_cast<VectorType>(model.type()))
    number = DenseElementsAttr::get(vector, Attribute(number));
  return {b, arith::ConstantOp::create(b, number)};
}

static std::pair<Lanes, Lanes> unify(Term a, Term b) {
  Lanes model = a.lanes() ? *a.lanes() : *b.lanes();
  return {a.like(model), b.like(model)};
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Lanes binary(Term a, Term b) {
  auto [x, y] = unify(a, b);
  return x.isFloat() ? x.apply<FloatOp>(y) : x.apply<IntegerOp>(y);
}

using IntTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

static Lanes compare(Term a, Term b, IntTest integers, FloatTest floats) {
  auto [x, y] = unify(a, b);
  MathEmitter &emitter = x.emitter();
  if (x.isFloat())
    return {emitter, arith::CmpFOp::create(emitter, floats, x, y)};
  return {emitter, arith::CmpIOp::create(emitter, integers, x, y)};
}

Lanes operator+(Term a, Term b) { return binary<arith::AddIOp, arith::AddFOp>(a, b); }
Lanes operator-(Term a, Term b) { return binary<arith::SubIOp, arith::SubFOp>(a, b); }
Lanes operator*(Term a, Term b) { return binary<arith::MulIOp, arith::MulFOp>(a, b); }
Lanes operator/(Term a, Term b) { return binary<arith::DivSIOp, arith::DivFOp>(a, b); }
Lanes operator&(Term a, Term b) { return binary<arith::AndIOp>(a, b); }
Lanes operator|(Term a, Term b) { return binary<arith::OrIOp>(a, b); }
Lanes operator^(Term a, Term b) { return binary<arith::XOrIOp>(a, b); }
Lanes operator<<(Term a, Term b) { return binary<arith::ShLIOp>(a, b); }
Lanes operator>>(Term a, Term b) { return binary<arith::ShRUIOp>(a, b); }
Lanes operator<(Term a, Term b) { return compare(a, b, IntTest::slt, FloatTest::OLT); }
Lanes operator<=(Term a, Term b) { return compare(a, b, IntTest::sle, FloatTest::OLE); }
Lanes operator>(Term a, Term b) { return compare(a, b, IntTest::sgt, FloatTest::OGT); }
Lanes operator>=(Term a, Term b) { return compare(a, b, IntTest::sge, FloatTest::OGE); }
Lanes operator==(Term a, Term b) { return compare(a, b, IntTest::eq, FloatTest::OEQ); }
Lanes operator!=(Term a, Term b) { return compare(a, b, IntTest::ne, FloatTest::UNE); }
Lanes operator-(Lanes a) { return a.isFloat() ? a.apply<arith::NegFOp>() : 0 - a; }

Lanes select(Lanes condition, Term ifTrue, Term ifFalse) {
  auto [x, y] = unify(ifTrue, ifFalse);
  return condition.apply<arith::SelectOp>(x, y);
}

Lanes atLeast(Lanes x, Term bound) {
  Lanes limit = bound.like(x);
  return select(x < limit, limit, x);
}

Lanes atMost(Lanes x, Term bound) {
  Lanes limit = bound.like(x);
  return select(x > limit, limit, x);
}

Lanes isNan(Lanes x) { return x != x; } // NOLINT(misc-redundant-expression)

Lanes abs(Lanes x) { return x.isFloat() ? x.apply<math::AbsFOp>() : x.apply<math::AbsIOp>(); }

Lanes sqrt(Lanes x) { return x.apply<math::SqrtOp>(); }

Lanes copySign(Term magnitude, Lanes sign) {
  return magnitude.like(sign).apply<math::CopySignOp>(sign);
}

Lanes mulAdd(Lanes a, Term b, Term c) {
  if (!a.emitter().target.hasFma)
    return a * b + c;
  auto [factor, addend] = std::pair{b.like(a), c.like(a)};
  return a.apply<math::FmaOp>(factor, addend);
}

bool canScale(Lanes x) {
  const Target &target = x.emitter().target;
  auto type = dyn_cast<VectorType>(x.type());
  return target.scaleOrZero && type && type.getNumElements() % target.lanes() == 0;
}

Lanes scaleOrZero(Lanes x, Lanes exponent, Lanes keep) {
  MathEmitter &b = x.emitter();
  int64_t lanes = b.target.lanes();
  auto piece = VectorType::get(lanes, x.element());
  Value result = x;
  for (int64_t first = 0; first < cast<VectorType>(x.type()).getNumElements(); first += lanes) {
    auto part = [&](Value whole) -> Value {
      return LLVM::vector_extract::create(b, piece.clone(getElementTypeOrSelf(whole)), whole,
                                          first);
    };
    std::array parts{part(x), part(exponent), part(keep)};
    Value scaled = b.target.scaleOrZero(b, parts[0], parts[1], parts[2]);
    result = LLVM::vector_insert::create(b, result, scaled, first);
  }
  return {b, result};
}

Lanes polynomial(Lanes x, ArrayRef<double> coefficients) {
  Lanes sum = Term(coefficients.back()).like(x);
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Lanes ifAny(Lanes condition, function_ref<Lanes()> rare, function_ref<Lanes()> usual) {
  MathEmitter &b = condition.emitter();
  Value any = condition;
  if (isa<VectorType>(condition.type()))
    any = vector::ReductionOp::create(b, vector::CombiningKind::OR, any);
  // The callbacks are handed `b` itself, moved into their branch.
  auto branch = scf::IfOp::create(
      b, any, [&](OpBuilder &, Location) { scf::YieldOp::create(b, Value(rare())); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, Value(usual())); });
  return {b, branch.getResult(0)};
}

static LLVM::LLVMFuncOp declare(MathEmitter &b, StringRef name, ArrayRef<Lanes> arguments,
                                Type result) {
  if (auto known = b.module.lookupSymbol<LLVM::LLVMFuncOp>(name))
    return known;
  auto inputs = llvm::map_to_vector(arguments, [](Lanes lanes) { return lanes.element(); });
  LLVM::LLVMFuncOp function = *LLVM::lookupOrCreateFn(b, b.module, name, inputs, result);
  // Nothing reads errno, so LLVM may hoist or drop a call.
  auto untouched = LLVM::ModRefInfo::NoModRef;
  function.setMemoryEffectsAttr(b.getAttr<LLVM::MemoryEffectsAttr>(
      untouched, untouched, untouched, untouched, untouched, untouched));
  function.setNoUnwind(true);
  function.setWillReturn(true);
  return function;
}

Lanes callPerLane(StringRef name, ArrayRef<Lanes> arguments, Type result) {
  MathEmitter &b = arguments.front().emitter();
  LLVM::LLVMFuncOp function = declare(b, name, arguments, result);
  SmallVector<Value> operands(arguments.begin(), arguments.end());
  auto type = dyn_cast<VectorType>(arguments.front().typeWith(result));
  if (!type)
    return {b, LLVM::CallOp::create(b, function, operands).getResult()};

  auto call = [&](Value lane, ValueRange done) -> SmallVector<Value> {
    for (Value &operand : operands)
      operand = vector::ExtractOp::create(b, operand, OpFoldResult(lane));
    Value value = LLVM::CallOp::create(b, function, operands).getResult();
    return {vector::InsertOp::create(b, value, done.front(), OpFoldResult(lane))};
  };
  return {b, b.loop(b.index(0), b.index(type.getNumElements()), 1, b.zero(type), call)[0]};
}

Lanes libm(StringRef name, ArrayRef<Lanes> arguments) {
  bool single = llvm::any_of(arguments, [](Lanes x) { return x.element().isF32(); });
  auto wide = llvm::map_to_vector(arguments, [](Lanes x) { return x.isFloat() ? x.toF64() : x; });
  Lanes result = callPerLane(name, wide, wide.front().emitter().getF64Type());
  return single ? result.toF32() : result;
}

} // namespace tilewright
