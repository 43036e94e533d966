#include "CPU/Vectorize/Runs.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

using Holds = LaneTerm::Holds;
using Predicate = Emitter::Predicate;

/// A stride up to this, times the lanes of Triton's largest block, stays far below 2^31.
static constexpr int64_t kLargestSmallStep = 64;

static bool hasTrackedResults(Strip &strip, Operation &op) {
  return llvm::any_of(op.getResults(), [&](Value result) { return strip.isTracked(result); });
}

Run::Run(Emitter &b, Strip &strip)
    : b(b), strip(strip), first(b.i64(0)), valid(b.boolean(true)), remaining(b.i64(strip.lanes)) {
  for (Operation &op : strip.body())
    if (hasTrackedResults(strip, op) && strip.termOf(op.getResult(0)).holds < Holds::InRuns)
      evaluate(&op);
}

Run::Run(const Run &whole, Value lane) : Run(whole) {
  first = lane;
  remaining = b.sub(remaining, lane);
  for (Operation &op : strip.body())
    if (hasTrackedResults(strip, op) && strip.termOf(op.getResult(0)).holds == Holds::InRuns)
      evaluate(&op);
}

std::optional<Ramp> Run::rampOf(Value value) const {
  if (!strip.contains(value))
    return Ramp{value, {}};
  auto found = ramps.find(value);
  return found == ramps.end() ? std::nullopt : std::optional(found->second);
}

Value Run::at(Ramp ramp, Value lane) const {
  if (!ramp.stride)
    return ramp.origin;
  return b.add(ramp.origin, b.mul(b.resize(lane, ramp.stride.getType()), ramp.stride));
}

void Run::evaluate(Operation *op) {
  b.setLoc(op->getLoc());
  if (isa<linalg::IndexOp>(op)) {
    ramps[op->getResult(0)] = {b.index(0), b.index(1)};
    return;
  }
  // The first lane is always exact: it is the operation itself, on scalars.
  SmallVector<Value> starts = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return at(*rampOf(operand), first); });
  bool isFlat = llvm::all_of(op->getOperands(), [&](Value v) { return !rampOf(v)->stride; });
  // A run has no negative dividend or divisor, and unsigned division is the quicker.
  Operation *scalar = nullptr;
  if (!isFlat && isa<arith::DivSIOp>(op))
    scalar = arith::DivUIOp::create(b, starts[0], starts[1]);
  else if (!isFlat && isa<arith::RemSIOp>(op))
    scalar = arith::RemUIOp::create(b, starts[0], starts[1]);
  else
    (scalar = b.clone(*op))->setOperands(starts);
  if (isa<tw::ReadOp>(op))
    strip.forms[op].first.isBroadcast = true;
  // After a failed assumption, the address may be one that no lane has.
  if (auto read = dyn_cast<tw::ReadOp>(scalar); read && !strip.termOf(op->getResult(0)).isUniform())
    read.getMaskMutable().assign(Emitter(read).both(read.getMask(), valid));

  Value stride = isFlat ? Value() : strideOf(op, starts);
  SmallVector<Value> results;
  if (failed(b.tryFold(scalar, results)) || results.empty())
    results = scalar->getResults();
  for (auto [result, start] : llvm::zip(op->getResults(), results)) {
    Value origin = start;
    if (stride)
      origin = b.sub(start, b.mul(b.resize(first, start.getType()), stride));
    ramps[result] = {origin, stride};
  }
}

Value Run::strideOrZero(Value value) {
  Value stride = rampOf(value)->stride;
  return stride ? stride : b.zero(value.getType());
}

/// Also records the conditions under which the stride holds.
Value Run::strideOf(Operation *op, ValueRange starts) {
  Type type = op->getResult(0).getType();
  auto in = [&](unsigned operand) { return strideOrZero(op->getOperand(operand)); };
  Value dynamic;
  if (isa<arith::AddIOp>(op)) {
    dynamic = b.add(in(0), in(1));
  } else if (isa<arith::SubIOp>(op)) {
    dynamic = b.sub(in(0), in(1));
  } else if (isa<arith::MulIOp>(op)) {
    dynamic = b.add(b.mul(in(0), starts[1]), b.mul(in(1), starts[0]));
  } else if (isa<arith::SelectOp>(op)) {
    dynamic = chooseStride(op, starts[0], op->getOperand(1), op->getOperand(2));
  } else if (isa<arith::ShLIOp>(op)) {
    dynamic = b.createOrFold<arith::ShLIOp>(in(0), starts[1]);
  } else if (op->getNumOperands() == 1) {
    if (elementBits(type) > elementBits(starts[0].getType()))
      requireNoWrap(op->getOperand(0), starts[0], !isa<arith::ExtUIOp, arith::IndexCastUIOp>(op));
    dynamic = b.resize(in(0), type);
  } else if (std::optional<Division> division = Division::match(op)) {
    endWhereQuotientChanges(op, *division, starts);
  } else if (auto comparison = dyn_cast<arith::CmpIOp>(op)) {
    Predicate predicate = comparison.getPredicate();
    auto isOneOf = [&](std::initializer_list<Predicate> set) {
      return llvm::is_contained(set, predicate);
    };
    bool isSigned = !isOneOf({Predicate::ult, Predicate::ule, Predicate::ugt, Predicate::uge});
    if (!isOneOf({Predicate::sle, Predicate::sgt, Predicate::ule, Predicate::ugt}))
      endWhereOrderFlips(op, starts, isSigned, /*isStrict=*/true);
    if (!isOneOf({Predicate::slt, Predicate::sge, Predicate::ult, Predicate::uge}))
      endWhereOrderFlips(op, starts, isSigned, /*isStrict=*/false);
  } else {
    // A clamp. Where its sides are equal, the run belongs to the side that moves.
    bool isSigned = isa<arith::MinSIOp, arith::MaxSIOp>(op);
    bool isMinimum = isa<arith::MinSIOp, arith::MinUIOp>(op);
    bool isStrict = isMinimum == strip.termOf(op->getOperand(0)).isFlat();
    endWhereOrderFlips(op, starts, isSigned, isStrict);
    Predicate less = isSigned ? (isStrict ? Predicate::slt : Predicate::sle)
                              : (isStrict ? Predicate::ult : Predicate::ule);
    dynamic = chooseStride(op, b.compare(less, starts[0], starts[1]),
                           op->getOperand(isMinimum ? 0 : 1), op->getOperand(isMinimum ? 1 : 0));
  }
  std::optional<int64_t> known = strip.termOf(op->getResult(0)).stride;
  if (!known)
    return dynamic;
  return *known == 0 ? Value() : b.integer(type, *known);
}

Value Run::chooseStride(Operation *op, Value isFirst, Value first, Value second) {
  Value stride = b.select(isFirst, strideOrZero(first), strideOrZero(second));
  std::optional<int64_t> expected = strip.termOf(op->getResult(0)).stride;
  if (expected && strip.termOf(first).stride != strip.termOf(second).stride)
    valid = b.both(valid, b.compare(Predicate::eq, stride, *expected));
  return stride;
}

void Run::requireNoWrap(Value value, Value start, bool isSigned) {
  Value stride = rampOf(value)->stride;
  if (!stride)
    return;
  Type narrow = value.getType();
  // With a small step upward, one comparison leaves room for the whole strip.
  if (int64_t step = getConstantIntValue(stride).value_or(0);
      step > 0 && step <= kLargestSmallStep && elementBits(narrow) >= 32) {
    APInt top = isSigned ? APInt::getSignedMaxValue(elementBits(narrow))
                         : APInt::getMaxValue(elementBits(narrow));
    valid = b.both(valid, b.compare(isSigned ? Predicate::sle : Predicate::ule, start,
                                    (top - step * (strip.lanes - 1)).getSExtValue()));
    return;
  }
  Type wide = b.getIntegerType(elementBits(narrow) <= 32 ? 64 : 128);
  Value steps = b.resize(b.sub(b.i64(strip.lanes - 1), first), wide);
  Value last = b.add(b.resize(start, wide, isSigned), b.mul(b.resize(stride, wide), steps));
  valid = b.both(valid,
                 b.compare(Predicate::eq, b.resize(b.resize(last, narrow), wide, isSigned), last));
}

/// If `applies`, the run has at most the lanes that move no further than the unsigned `distance`.
void Run::endAfter(Value distance, int64_t stride, Value applies) {
  Value steps =
      b.createOrFold<arith::DivUIOp>(b.resize(distance, b.getI64Type(), false),
                                     b.i64(static_cast<int64_t>(llvm::AbsoluteValue(stride))));
  remaining =
      b.select(applies, b.createOrFold<arith::MinUIOp>(remaining, b.add(steps, 1)), remaining);
}

/// Ends the run where `left < right` changes, or `left <= right` if not `isStrict`.
void Run::endWhereOrderFlips(Operation *op, ValueRange starts, bool isSigned, bool isStrict) {
  strip.runEnders.insert(op);
  for (auto [operand, start] : llvm::zip(op->getOperands(), starts))
    requireNoWrap(operand, start, isSigned);
  // `left <= right` changes where `right < left` does.
  unsigned left = isStrict ? 0 : 1, right = 1 - left;
  int64_t closing = 0;
  if (llvm::SubOverflow(*strip.termOf(op->getOperand(left)).stride,
                        *strip.termOf(op->getOperand(right)).stride, closing)) {
    valid = b.boolean(false);
    return;
  }
  Value isLess = b.compare(isSigned ? Predicate::slt : Predicate::ult, starts[left], starts[right]);
  if (closing > 0)
    endAfter(b.add(b.sub(starts[right], starts[left]), -1), closing, isLess);
  else if (closing < 0)
    endAfter(b.sub(starts[left], starts[right]), closing, b.negate(isLess));
}

void Run::endWhereQuotientChanges(Operation *op, Division division, ValueRange starts) {
  strip.runEnders.insert(op);
  Value dividend = starts[0];
  Value divisor = division.divisor ? b.integer(dividend.getType(), *division.divisor) : starts[1];
  requireNoWrap(op->getOperand(0), dividend, division.isSigned);
  valid = b.both(valid, division.isSigned ? b.both(b.compare(Predicate::sge, dividend, 0),
                                                   b.compare(Predicate::sgt, divisor, 0))
                                          : b.compare(Predicate::ne, divisor, 0));
  Value remainder = b.createOrFold<arith::RemUIOp>(dividend, divisor);
  int64_t stride = *strip.termOf(op->getOperand(0)).stride;
  endAfter(stride > 0 ? b.sub(b.add(divisor, -1), remainder) : remainder, stride, b.boolean(true));
}

} // namespace tilewright
