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

SetVector<Value> coneOf(ValueRange roots, Sources sourcesOf) {
  SetVector<Value> cone(llvm::from_range, roots);
  for (size_t next = 0; next < cone.size(); ++next)
    cone.insert_range(sourcesOf(cone[next]));
  return cone;
}

SmallVector<Value> originsOf(Value value, Sources sourcesOf) {
  SmallVector<Value> origins;
  coneOf(value, [&](Value member) {
    SmallVector<Value> sources = sourcesOf(member);
    if (sources.empty() && !member.getDefiningOp<ub::PoisonOp>())
      origins.push_back(member);
    return sources;
  });
  return origins;
}

DenseSet<Value> backwardSliceOf(ArrayRef<Value> roots, function_ref<bool(Value)> follows) {
  auto isFollowed = [&](Value value) { return value && (!follows || follows(value)); };
  SetVector<Value> cone = coneOf(llvm::filter_to_vector(roots, isFollowed), [&](Value value) {
    SmallVector<Value> sources = forwardedFrom(value);
    if (Operation *op = value.getDefiningOp();
        op && op->getNumRegions() == 0 && isMemoryEffectFree(op))
      llvm::append_range(sources, op->getOperands());
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      sources.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    return llvm::filter_to_vector(sources, isFollowed);
  });
  return {llvm::from_range, cone};
}

Value soleOrigin(Value value) {
  SmallVector<Value> origins = originsOf(value, forwardedFrom);
  return origins.size() == 1 ? origins.front() : Value();
}

} // namespace tilewright
