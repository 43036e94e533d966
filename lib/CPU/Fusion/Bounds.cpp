#include "CPU/Fusion/Bounds.h"

#include "Analysis/Stride.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

using Bounds = BoundsEmitter::Bounds;
using Predicate = Emitter::Predicate;

BoundsEmitter::BoundsEmitter(Emitter &b, linalg::GenericOp op)
    : b(b), op(op), valid(b.boolean(true)) {}

void BoundsEmitter::require(Predicate predicate, Value value, int64_t limit) {
  valid = b.both(valid, b.compare(predicate, value, limit));
}

Bounds BoundsEmitter::narrow(Bounds wide, Type type) {
  for (Value *end : {&wide.low, &wide.high}) {
    Value narrowed = b.resize(*end, type);
    valid = b.both(valid, b.compare(Predicate::eq, b.resize(narrowed, end->getType()), *end));
    *end = narrowed;
  }
  return wide;
}

Value BoundsEmitter::exactly(Operation *op, Value left, Value right) {
  Type type = left.getType(), integer = b.getIntegerType(elementBits(type));
  auto outcome = LLVM::LLVMStructType::getLiteral(b.getContext(), {integer, b.getI1Type()});
  left = b.resize(left, integer);
  right = b.resize(right, integer);
  Value both;
  if (isa<arith::AddIOp>(op))
    both = LLVM::SAddWithOverflowOp::create(b, outcome, left, right);
  else if (isa<arith::SubIOp>(op))
    both = LLVM::SSubWithOverflowOp::create(b, outcome, left, right);
  else
    both = LLVM::SMulWithOverflowOp::create(b, outcome, left, right);
  valid = b.both(valid, b.negate(LLVM::ExtractValueOp::create(b, both, ArrayRef<int64_t>{1})));
  return b.resize(LLVM::ExtractValueOp::create(b, both, ArrayRef<int64_t>{0}), type);
}

std::optional<Bounds> BoundsEmitter::of(Value value) {
  if (value.getParentBlock() != op.getBody())
    return Bounds{value, value};
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *source = value.getDefiningOp();
  bool isArithmetic = isa_and_nonnull<linalg::IndexOp, math::AbsIOp>(source) ||
                      (source && isa<arith::ArithDialect>(source->getDialect()));
  std::optional<Bounds> bounds;
  if (isArithmetic && source->getNumResults() == 1)
    bounds = compute(source);
  return known[value] = bounds;
}

std::optional<Bounds> BoundsEmitter::compute(Operation *source) {
  if (auto index = dyn_cast<linalg::IndexOp>(source))
    return Bounds{b.index(0), b.index(op.getStaticLoopRanges()[index.getDim()] - 1)};

  SmallVector<Bounds> in;
  for (Value operand : source->getOperands().drop_front(isa<arith::SelectOp>(source) ? 1 : 0)) {
    std::optional<Bounds> bounds = of(operand);
    if (!bounds)
      return std::nullopt;
    in.push_back(*bounds);
  }
  // What is the same in all lanes is simply computed, wrapping or not.
  if (!isa<arith::SelectOp>(source) && llvm::all_of(in, [](Bounds x) { return x.low == x.high; })) {
    Operation *copy = b.clone(*source);
    copy->setOperands(llvm::map_to_vector(in, [](Bounds x) { return x.low; }));
    return Bounds{copy->getResult(0), copy->getResult(0)};
  }
  Type type = source->getResult(0).getType();
  if (!type.isIntOrIndex() || !in[0].low.getType().isIntOrIndex() || elementBits(type) == 1)
    return std::nullopt;
  if (in.size() == 2)
    return ofBinary(source, in[0], in[1]);

  if (isa<math::AbsIOp>(source)) {
    Value negated = b.sub(b.zero(type), in[0].low);
    // The lowest number is its own negation.
    require(Predicate::sgt, in[0].low, llvm::minIntN(elementBits(type)));
    return Bounds{b.zero(type), b.createOrFold<arith::MaxSIOp>(negated, in[0].high)};
  }
  if (isa<arith::ExtUIOp, arith::IndexCastUIOp>(source))
    require(Predicate::sge, in[0].low, 0);
  if (elementBits(type) < elementBits(in[0].low.getType()))
    return narrow(in[0], type);
  return Bounds{b.resize(in[0].low, type), b.resize(in[0].high, type)};
}

std::optional<Bounds> BoundsEmitter::ofBinary(Operation *source, Bounds left, Bounds right) {
  Type type = left.low.getType();
  auto least = [&](Value x, Value y) { return b.createOrFold<arith::MinSIOp>(x, y); };
  auto most = [&](Value x, Value y) { return b.createOrFold<arith::MaxSIOp>(x, y); };

  if (isa<arith::SelectOp>(source))
    return Bounds{least(left.low, right.low), most(left.high, right.high)};
  if (isa<arith::MinSIOp>(source))
    return Bounds{least(left.low, right.low), least(left.high, right.high)};
  if (isa<arith::MaxSIOp>(source))
    return Bounds{most(left.low, right.low), most(left.high, right.high)};
  if (isa<arith::AddIOp>(source))
    return Bounds{exactly(source, left.low, right.low), exactly(source, left.high, right.high)};
  if (isa<arith::SubIOp>(source))
    return Bounds{exactly(source, left.low, right.high), exactly(source, left.high, right.low)};

  // The remaining rules are for a right side that is the same in all lanes.
  if (isa<arith::MulIOp>(source) && right.low != right.high)
    std::swap(left, right);
  if (right.low != right.high)
    valid = b.both(valid, b.compare(Predicate::eq, right.low, right.high));
  if (isa<arith::MulIOp>(source)) {
    Value first = exactly(source, left.low, right.low);
    Value last = exactly(source, left.high, right.low);
    if (getConstantIntValue(right.low) > 0)
      return Bounds{first, last};
    return Bounds{least(first, last), most(first, last)};
  }
  std::optional<Division> division = Division::match(source);
  if (!division)
    return std::nullopt;
  Value divisor = division->divisor ? b.integer(type, *division->divisor) : right.low;
  require(Predicate::sge, left.low, 0);
  require(Predicate::sgt, divisor, 0);
  if (division->isRemainder)
    return Bounds{b.zero(type), least(left.high, b.add(divisor, -1))};
  return Bounds{b.createOrFold<arith::DivUIOp>(left.low, divisor),
                b.createOrFold<arith::DivUIOp>(left.high, divisor)};
}

} // namespace tilewright
