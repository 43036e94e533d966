#include "Analysis/Origins.h"

#include "Dialect/TW/PipeOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {

// `RegionBranchOpInterface` does not fit here. It leaves out the edges that constants rule out,
// which a rewrite must still feed, and it needs valid operations, which one that adds slots does
// not have.
std::optional<Join> Join::of(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && value != loop.getInductionVar()) {
    index -= argument ? 1 : 0;
    return Join{
        op,
        {&loop.getInitArgsMutable()[index], &loop.getBody()->getTerminator()->getOpOperand(index)},
        loop.getRegionIterArg(index),
        op->getResult(index)};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    if (argument && argument.getOwner() == loop.getBeforeBody())
      return Join{
          op, {&op->getOpOperand(index), &loop.getYieldOp()->getOpOperand(index)}, value, {}};
    return Join{op,
                {&loop.getConditionOp()->getOpOperand(index + 1)},
                loop.getAfterArguments()[index],
                op->getResult(index)};
  }
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return Join{
        op,
        {&branch.thenYield()->getOpOperand(index), &branch.elseYield()->getOpOperand(index)},
        {},
        value};
  return std::nullopt;
}

scf::ForOp loopCountedBy(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && value == loop.getInductionVar() ? loop : nullptr;
}

SmallVector<Value> valuesDefinedBy(Operation *op) {
  SmallVector<Value> values = op->getResults();
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  return values;
}

SmallVector<Value> forwardedFrom(Value value) {
  if (std::optional<Join> join = Join::of(value))
    return llvm::map_to_vector(join->inputs,
                               [](OpOperand *input) -> Value { return input->get(); });
  if (auto select = value.getDefiningOp<arith::SelectOp>())
    return {select.getTrueValue(), select.getFalseValue()};
  if (auto partitions = value.getDefiningOp<tw::WarpSpecializeOp>())
    return {partitions->getRegion(0).front().back().getOperand(
        cast<OpResult>(value).getResultNumber())};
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
    // What a loop carries depends on its bounds too.
    if (scf::ForOp loop = scf::getForInductionVarOwner(value))
      sources.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    return llvm::filter_to_vector(sources, isFollowed);
  });
  return {llvm::from_range, cone};
}

} // namespace tilewright
