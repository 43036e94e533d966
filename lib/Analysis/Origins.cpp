#include "Analysis/Origins.h"

#include "Dialect/TW/PipeOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {

SmallVector<Value> forwardedFrom(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(owner); loop && value != loop.getInductionVar()) {
    index -= argument ? 1 : 0;
    return {loop.getInitArgs()[index], loop.getYieldedValues()[index]};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    if (argument && argument.getOwner() == loop.getBeforeBody())
      return {loop.getInits()[index], loop.getYieldOp().getOperand(index)};
    return {loop.getConditionOp().getArgs()[index]};
  }
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    return {branch.thenYield().getOperand(index), branch.elseYield().getOperand(index)};
  if (auto select = dyn_cast<arith::SelectOp>(owner))
    return {select.getTrueValue(), select.getFalseValue()};
  if (isa<tw::WarpSpecializeOp>(owner))
    return {owner->getRegion(0).front().getTerminator()->getOperand(index)};
  return {};
}

SmallVector<Value> originsOf(Value value, function_ref<SmallVector<Value>(Value)> sourcesOf) {
  SetVector<Value> reached;
  reached.insert(value);
  SmallVector<Value> origins;
  for (size_t next = 0; next < reached.size(); ++next) {
    SmallVector<Value> sources = sourcesOf(reached[next]);
    if (sources.empty() && !reached[next].getDefiningOp<ub::PoisonOp>())
      origins.push_back(reached[next]);
    reached.insert_range(sources);
  }
  return origins;
}

Value soleOrigin(Value value) {
  SmallVector<Value> origins = originsOf(value, forwardedFrom);
  return origins.size() == 1 ? origins.front() : Value();
}

} // namespace tilewright
