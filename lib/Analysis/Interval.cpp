#include "Analysis/Interval.h"

#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {

static bool holdsIntegers(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isSignlessInteger() && element.getIntOrFloatBitWidth() <= 64;
}

void IntervalAnalysis::assume(Value value, const ConstantIntRanges &range) {
  known.insert_or_assign(value, range);
}

// In program order, so that `of` never has to recurse far.
void IntervalAnalysis::analyze(Block &block) {
  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value result : llvm::make_filter_range(op->getResults(), holdsIntegers))
      of(result);
  });
}

ConstantIntRanges IntervalAnalysis::of(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  ConstantIntRanges range = compute(value);
  assume(value, range);
  return range;
}

bool IntervalAnalysis::isWithin(Value value, int64_t low, int64_t high) {
  ConstantIntRanges range = of(value);
  return range.smin().sge(low) && range.smax().sle(high);
}

/// Of `where(x < c, c, x)` and its like, which are a minimum or a maximum.
static std::optional<ConstantIntRanges> clampRange(arith::SelectOp select,
                                                   IntervalAnalysis &ranges) {
  using enum arith::CmpIPredicate;
  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || !llvm::is_contained({slt, sle, sgt, sge}, test.getPredicate()))
    return std::nullopt;
  Value a = test.getLhs(), b = test.getRhs();
  bool takesFirst = select.getTrueValue() == a && select.getFalseValue() == b;
  if (!takesFirst && !(select.getTrueValue() == b && select.getFalseValue() == a))
    return std::nullopt;
  bool isMinimum = takesFirst == llvm::is_contained({slt, sle}, test.getPredicate());
  auto pick = isMinimum ? llvm::APIntOps::smin : llvm::APIntOps::smax;
  ConstantIntRanges first = ranges.of(a), second = ranges.of(b);
  return ConstantIntRanges::fromSigned(pick(first.smin(), second.smin()),
                                       pick(first.smax(), second.smax()));
}

static bool hasNaturalOperands(Operation *quotient, IntervalAnalysis &ranges) {
  constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  return quotient && ranges.isWithin(quotient->getOperand(0), 0, kHighest) &&
         ranges.isWithin(quotient->getOperand(1), 1, kHighest);
}

ConstantIntRanges IntervalAnalysis::compute(Value value) {
  unsigned width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  ConstantIntRanges range = ConstantIntRanges::maxRange(width);
  auto between = [&](int64_t low, int64_t high) {
    return ConstantIntRanges::fromSigned(APInt(width, low, true), APInt(width, high, true));
  };

  if (scf::ForOp loop = loopCountedBy(value); loop && !loop.getUnsignedCmp()) {
    ConstantIntRanges first = of(loop.getLowerBound()), end = of(loop.getUpperBound());
    ConstantIntRanges step = of(loop.getStep());
    bool wraps = false;
    (void)end.smax().sadd_ov(step.smax(), wraps);
    if (!wraps && step.smin().isNonNegative() && first.smin().slt(end.smax()))
      return ConstantIntRanges::fromSigned(first.smin(), end.smax() - 1);
  }
  Operation *op = value.getDefiningOp();
  if (!op)
    return range;
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return ConstantIntRanges::constant(constant);
  if (auto lanes = dyn_cast<tt::MakeRangeOp>(op))
    return between(lanes.getStartAttr().getInt(), lanes.getEndAttr().getInt() - 1);
  if (isa<tt::GetProgramIdOp, tt::GetNumProgramsOp>(op))
    return between(0, std::numeric_limits<int32_t>::max());
  if (isa<tt::SplatOp, ttg::ConvertLayoutOp>(op) || tt::rearrangesLanes(op))
    return of(op->getOperand(0));
  if (auto select = dyn_cast<arith::SelectOp>(op))
    if (std::optional<ConstantIntRanges> clamped = clampRange(select, *this))
      return *clamped;
  // Intervals alone lose sight of a remainder that is spelled `x - x / d * d`.
  if (Operation *quotient = quotientOfMultiple(value); hasNaturalOperands(quotient, *this))
    return between(0, of(quotient->getOperand(0)).smax().getSExtValue());
  if (Operation *quotient = quotientOfRemainder(value); hasNaturalOperands(quotient, *this))
    return between(0, of(quotient->getOperand(1)).smax().getSExtValue() - 1);

  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp, arith::DivUIOp,
           arith::RemSIOp, arith::RemUIOp, arith::MinSIOp, arith::MaxSIOp, arith::AndIOp,
           arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::SelectOp>(op))
    return range;
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return of(operand); });
  if (isDivision(op) && !operands[1].smin().isStrictlyPositive())
    return range;
  cast<InferIntRangeInterface>(op).inferResultRanges(
      operands, [&](Value, const ConstantIntRanges &result) { range = result; });
  return range;
}

bool isNonNegative(Value value) {
  if (scf::ForOp loop = loopCountedBy(value))
    return !loop.getUnsignedCmp() && isNonNegative(loop.getLowerBound());
  return holdsIntegers(value) && IntervalAnalysis().of(value).smin().isNonNegative();
}

} // namespace tilewright
