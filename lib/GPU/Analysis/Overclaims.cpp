#include "GPU/Analysis/Overclaims.h"

#include "Analysis/Interval.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The one thing that is taken on trust: `program_id * BLOCK + arange(BLOCK)` does not overflow.
static IntervalAnalysis rangesWithoutOverflowOfBlocks(Operation *kernel) {
  int64_t longest = 1;
  kernel->walk([&](tt::MakeRangeOp lanes) {
    longest = std::max(longest, lanes.getType().getNumElements());
  });
  IntervalAnalysis ranges;
  kernel->walk([&](arith::MulIOp first) {
    APInt block;
    if (first.getLhs().getDefiningOp<tt::GetProgramIdOp>() &&
        matchPattern(first.getRhs(), m_ConstantInt(&block)) && block.sgt(0) && block.sle(longest))
      ranges.assume(first, ConstantIntRanges::fromSigned(APInt::getZero(32),
                                                         APInt::getSignedMinValue(32) - block));
  });
  return ranges;
}

static SmallVector<Operation *> signedDivisions(Operation *kernel, bool areNatural) {
  IntervalAnalysis ranges = rangesWithoutOverflowOfBlocks(kernel);
  SmallVector<Operation *> divisions;
  kernel->walk([&](Operation *op) {
    if (isa<arith::DivSIOp, arith::RemSIOp>(op) && isa<TensorType>(op->getResult(0).getType()) &&
        getElementTypeOrSelf(op->getResult(0)).isSignlessInteger() &&
        ranges.of(op->getOperand(0)).smin().isNonNegative() == areNatural)
      divisions.push_back(op);
  });
  return divisions;
}

SmallVector<Operation *> doubtfulDivisions(Operation *kernel, const AxisInfo &claimed) {
  return llvm::filter_to_vector(signedDivisions(kernel, false), [&](Operation *op) {
    ValueFacts dividend = claimed.of(op->getOperand(0)), divisor = claimed.of(op->getOperand(1));
    return llvm::any_of(llvm::zip(dividend.axes, divisor.axes), [](auto along) {
      auto [a, b] = along;
      return std::min({a.contiguity, a.divisibility, b.divisibility}) > 1;
    });
  });
}

AxisInfo prove(Operation *kernel, Assumptions known) {
  known.naturalDivisions.insert_range(signedDivisions(kernel, true));
  return AxisInfo(kernel, std::move(known), AxisInfo::Rules::Proven);
}

bool isWidthOverclaimed(Operation *access, const AxisInfo &claimed, const AxisInfo &proven) {
  auto type =
      tt::isAccess(access) ? dyn_cast<RankedTensorType>(access->getOperand(0).getType()) : nullptr;
  return type && llvm::any_of(llvm::seq<unsigned>(type.getRank()), [&](unsigned axis) {
           return claimed.vectorWidth(access, axis) > proven.vectorWidth(access, axis);
         });
}

bool isConstancyOverclaimed(Operation *op, const AxisInfo &claimed, const AxisInfo &proven) {
  if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1)
    return false;
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type)
    return false;
  ValueFacts said = claimed.of(op->getResult(0)), sure = proven.of(op->getResult(0));
  return llvm::any_of(llvm::seq<unsigned>(type.getRank()), [&](unsigned axis) {
    return std::min(said.axes[axis].constancy, type.getDimSize(axis)) > sure.axes[axis].constancy;
  });
}

} // namespace tilewright::nvidia
