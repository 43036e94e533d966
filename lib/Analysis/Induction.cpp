#include "Analysis/Induction.h"

#include "Analysis/Bodies.h"
#include "Analysis/Interval.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright {

/// Steps are kept this small, so that combining two cannot overflow.
static std::optional<int64_t> ifSmall(std::optional<int64_t> step) {
  return step && llvm::isInt<24>(*step) ? step : std::nullopt;
}

static std::optional<int64_t> smallConstant(Value value) {
  return ifSmall(getConstantIntValue(value));
}

std::optional<int64_t> constantIncrement(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<int64_t> amount = smallConstant(op->getOperand(1));
  return amount && isa<arith::SubIOp>(op) ? -*amount : amount;
}

Value incrementOf(scf::ForOp loop, BlockArgument carried) {
  Operation *next = loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp();
  bool isSum = isa_and_present<arith::AddIOp, tt::AddPtrOp>(next) && next->getOperand(0) == carried;
  return isSum ? next->getOperand(1) : nullptr;
}

static std::optional<int64_t> counterStep(scf::ForOp loop, BlockArgument counter) {
  if (counter == loop.getInductionVar())
    return smallConstant(loop.getStep());
  if (counter.getOwner() != loop.getBody())
    return std::nullopt;
  int64_t step = 0;
  for (Value next = loop.getTiedLoopYieldedValue(counter)->get(); next != counter;
       next = next.getDefiningOp()->getOperand(0)) {
    std::optional<int64_t> increment = constantIncrement(next);
    if (!increment)
      return std::nullopt;
    step += *increment;
  }
  return ifSmall(step);
}

static std::optional<int64_t> stepIn(scf::ForOp loop, Value value, unsigned depthLeft) {
  Operation *op = value.getDefiningOp();
  if (loop.isDefinedOutsideOfLoop(value) || isa_and_nonnull<arith::ConstantOp>(op))
    return 0;
  if (!op)
    return counterStep(loop, cast<BlockArgument>(value));
  if (depthLeft == 0 || !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp>(op))
    return std::nullopt;
  std::optional<int64_t> left = stepIn(loop, op->getOperand(0), depthLeft - 1);
  std::optional<int64_t> right = stepIn(loop, op->getOperand(1), depthLeft - 1);
  if (!left || !right)
    return std::nullopt;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return ifSmall(isa<arith::AddIOp>(op) ? *left + *right : *left - *right);
  std::optional<int64_t> constant = smallConstant(op->getOperand(1));
  if (isa<arith::MulIOp>(op)) {
    if (*left == 0 && *right == 0)
      return 0;
    return constant ? ifSmall(*left * *constant) : std::nullopt;
  }
  // Division rounds toward zero, so its steps are even only on one side of it.
  Value dividend = op->getOperand(0);
  if (dividend == loop.getInductionVar() && isNonNegative(dividend) && constant && *constant > 0 &&
      *left % *constant == 0)
    return *left / *constant;
  return std::nullopt;
}

std::optional<int64_t> stepIn(scf::ForOp loop, Value value) {
  constexpr unsigned kMaxDepth = 6;
  return stepIn(loop, value, kMaxDepth);
}

using Steps = DenseMap<Value, std::optional<int64_t>>;

static std::optional<int64_t> laneStep(scf::ForOp loop, Value value, Steps &known) {
  auto of = [&](Value other) {
    if (auto found = known.find(other); found != known.end())
      return found->second;
    std::optional<int64_t> step = laneStep(loop, other, known);
    known[other] = step;
    return step;
  };
  if (loop.isDefinedOutsideOfLoop(value))
    return 0;
  if (linalg::GenericOp producer = elementwiseProducer(value))
    return of(producer.getBody()->getTerminator()->getOperand(0));
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
      generic && !op)
    return of(generic.getMatchingOpOperand(cast<BlockArgument>(value))->get());
  if (!op)
    return counterStep(loop, cast<BlockArgument>(value));
  auto steps = llvm::map_to_vector(op->getOperands(), of);
  if (llvm::all_of(steps, [](std::optional<int64_t> step) { return step == 0; }))
    return 0;
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    return steps[0];
  if (steps.size() != 2 || !steps[0] || !steps[1])
    return std::nullopt;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return ifSmall(isa<arith::AddIOp>(op) ? *steps[0] + *steps[1] : *steps[0] - *steps[1]);
  std::optional<int64_t> factor = smallConstant(op->getOperand(1));
  return isa<arith::MulIOp>(op) && factor ? ifSmall(*steps[0] * *factor) : std::nullopt;
}

std::optional<int64_t> guessLaneStep(scf::ForOp loop, Value value) {
  Steps known;
  return laneStep(loop, value, known);
}

} // namespace tilewright
