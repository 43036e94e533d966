#include "Transforms/MergePlan.h"

#include "Analysis/Origins.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {

static bool holdsDot(Operation *op) { return containsOperation(op, llvm::IsaPred<tt::DotOp>); }

/// The loop of the plan that carries or gives `value`, and its number there.
static std::pair<scf::ForOp, unsigned> carrierOf(Value value, Block *block) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto loop =
      dyn_cast<scf::ForOp>(argument ? argument.getOwner()->getParentOp() : value.getDefiningOp());
  if (!loop || loop->getBlock() != block || !holdsDot(loop) || value == loop.getInductionVar())
    return {};
  return {loop, argument ? argument.getArgNumber() - 1 : cast<OpResult>(value).getResultNumber()};
}

scf::ForOp MergePlan::loopApartOf(Value value) const {
  Operation *owner = value.getParentBlock()->getParentOp();
  for (LoopSplit::Parts parts : loops)
    for (scf::ForOp loop : {parts.head, parts.tail})
      if (loop == owner)
        return loop;
  return nullptr;
}

StringRef MergePlan::findBlock(tt::FuncOp kernel, SetVector<Operation *> &dotLoops) {
  bool areAlike = true;
  kernel.walk([&](tt::DotOp dot) {
    dotLoops.insert(dot->getParentOp());
    areAlike &= dot.getType().getRank() == 2 && (!rows || rows == dot.getType().getDimSize(0));
    rows = dot.getType().getDimSize(0);
  });
  if (dotLoops.empty() || !areAlike)
    return "its dots have different numbers of rows";
  block = dotLoops.front()->getBlock();
  for (Operation *op : dotLoops)
    if (auto loop = dyn_cast<scf::ForOp>(op);
        !loop || op->getBlock() != block || !LoopSplit::isCounted(loop))
      return "its dots are not in loops that follow one another with constant steps";
  for (Operation *around = block->getParentOp(); around != kernel; around = around->getParentOp())
    if (!isa<scf::IfOp>(around) || around->getNumResults() > 0)
      return "its dots are in nested loops, or in a branch that gives values";

  // Loads may then be made in any order, and a program that is merged away leaves nothing undone.
  auto isInOrder = [&](Operation *op) {
    if (auto load = dyn_cast<tt::LoadOp>(op))
      return !load.getIsVolatile() && stores.empty();
    if (auto store = dyn_cast<tt::StoreOp>(op); store && op->getBlock() == block) {
      stores.emplace_back(store, Stacking());
      return true;
    }
    if (isa<tt::DotOp>(op))
      return stores.empty();
    return op->getNumRegions() > 0 || isMemoryEffectFree(op) || isAssumption(op);
  };
  WalkResult result = kernel.walk([&](Operation *op) {
    bool isElsewhere = (isa<tt::LoadOp, tt::StoreOp>(op) && op->getBlock() != block &&
                        insideMutuallyExclusiveRegions(op, dotLoops.front()));
    return isElsewhere || isInOrder(op) ? WalkResult::advance() : WalkResult::interrupt();
  });
  return result.wasInterrupted() || stores.empty()
             ? "it does more to memory than load, and then store"
             : "";
}

/// What depends on the program's place along the axis. A counter is the same for all members in a
/// loop that runs together, and belongs to one of them in a loop that runs apart.
DenseSet<Value> MergePlan::spread(tt::FuncOp kernel, bool stopsAtKeys) const {
  DenseSet<Value> found;
  auto differs = [&](Value value) { return found.contains(value); };
  auto add = [&](Value value) {
    if (!stopsAtKeys || !keys.contains(value))
      found.insert(value);
  };
  auto visit = [&](Operation *op) {
    auto parts = llvm::find_if(loops, [&](LoopSplit::Parts candidate) {
      return op == candidate.head || op == candidate.main || op == candidate.tail;
    });
    if (parts == loops.end()) {
      auto id = dyn_cast<tt::GetProgramIdOp>(op);
      if (id ? id.getAxisAsInt() == gridAxis : llvm::any_of(inputsOf(op), differs))
        llvm::for_each(op->getResults(), add);
      return;
    }
    auto loop = cast<scf::ForOp>(op);
    bool hasOwnTrips = op == parts->tail || (op == parts->head && differs(loop.getLowerBound()));
    for (auto [first, carried, next, result] :
         llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(),
                   op->getResults())) {
      if (differs(first) || differs(next))
        add(carried);
      if (differs(carried) || hasOwnTrips)
        add(result);
    }
  };
  for (size_t before = -1; before != found.size();) {
    before = found.size();
    kernel.walk(visit);
  }
  return found;
}

/// Whether neighbours are likely to get one value from `op`.
static bool isManyToOne(Operation *op, int64_t members) {
  if (isa<arith::DivSIOp, arith::DivUIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(0) >= members;
  // A search of one step is left as a comparison.
  return isa<LoopLikeOpInterface, arith::CmpIOp>(op) && !holdsDot(op);
}

/// Looks for values that make the right operand of each dot the same, if members agree on them.
bool MergePlan::findKeys(tt::FuncOp kernel) {
  keys.clear();
  unequal = spread(kernel, false);
  SmallVector<Value> operands;
  for (LoopSplit::Parts parts : loops)
    for (auto dot : parts.main.getOps<tt::DotOp>())
      operands.push_back(dot.getB());
  bool isShared = true;
  coneOf(operands, [&](Value value) -> SmallVector<Value> {
    if (!unequal.contains(value))
      return {};
    if (carrierOf(value, block).first)
      return forwardedFrom(value);
    Operation *op = value.getDefiningOp();
    isShared &= !isa<tt::GetProgramIdOp>(op);
    if (!value.getType().isInteger() || !isManyToOne(op, members) ||
        !op->getBlock()->findAncestorOpInBlock(*loops.front().main) ||
        (op->getBlock() == block && !op->isBeforeInBlock(loops.front().main)))
      return inputsOf(op);
    keys.insert(value);
    return {};
  });
  varying = spread(kernel, true);
  for (LoopSplit::Parts parts : loops)
    for (auto dot : parts.main.getOps<tt::DotOp>())
      isShared &= !varying.contains(dot.getB()) && varying.contains(dot.getA());
  return isShared;
}

/// Whether one member's `value` can be had without stacking, by repeating how it is computed.
bool MergePlan::isRecomputable(Value value, const DenseSet<Value> &differing,
                               SmallVectorImpl<tt::LoadOp> *loads) const {
  bool isPossible = true;
  coneOf(value, [&](Value member) -> SmallVector<Value> {
    if (!differing.contains(member))
      return {};
    Operation *op = member.getDefiningOp();
    if (!op || holdsDot(op)) {
      isPossible = false;
      return {};
    }
    if (loads)
      op->walk([&](tt::LoadOp load) { loads->push_back(load); });
    return inputsOf(op);
  });
  return isPossible;
}

FailureOr<SmallVector<Stacking>> MergePlan::operandsFor(Operation *op, Stacking stacking) const {
  auto all = [&](Stacking each) { return SmallVector<Stacking>(op->getNumOperands(), each); };
  auto [axis, isNewAxis] = stacking;
  if (SplatElementsAttr constant; matchPattern(op, m_Constant(&constant)) ||
                                  isa<tt::MakeRangeOp, tt::SplatOp, tt::LoadOp>(op) ||
                                  op->hasTrait<OpTrait::Elementwise>())
    return all(stacking);
  if (auto broadcast = dyn_cast<tt::BroadcastOp>(op)) {
    bool isRepeated = !isNewAxis && broadcast.getSrc().getType().getDimSize(axis) == 1;
    return all(isRepeated && !varying.contains(broadcast.getSrc()) ? Stacking() : stacking);
  }
  if (isNewAxis)
    return failure();
  if (auto expand = dyn_cast<tt::ExpandDimsOp>(op)) {
    auto added = static_cast<int>(expand.getAxis());
    return all({axis - (axis > added), axis == added});
  }
  if (auto transpose = dyn_cast<tt::TransOp>(op))
    return all({transpose.getOrder()[axis]});
  if (!isa<tt::ReduceOp, tt::DotOp>(op) ||
      cast<TensorType>(op->getResult(0).getType()).getDimSize(axis) != rows)
    return failure();
  if (auto reduce = dyn_cast<tt::ReduceOp>(op);
      reduce && inputsOf(op).size() <= op->getNumOperands())
    return all({axis + (axis >= static_cast<int>(reduce.getAxis()))});
  if (isa<tt::DotOp>(op) && axis == 0)
    return SmallVector<Stacking>{stacking, {}, stacking};
  return failure();
}

bool MergePlan::need(Value value, Stacking stacking) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || stacking.isPlain())
    return isRecomputable(value, varying) &&
           (!type || !varying.contains(value) || loopApartOf(value));
  if (llvm::is_contained(needs[value], stacking))
    return true;
  needs[value].push_back(stacking);
  int64_t size = stacking.isNewAxis ? 1 : type.getDimSize(stacking.axis);
  if (size == 1 && !varying.contains(value))
    return true;
  if (size != 1 && size != rows)
    return false;
  if (auto [loop, number] = carrierOf(value, block); loop)
    return need(loop.getRegionIterArg(number), stacking) &&
           llvm::all_of(forwardedFrom(value), [&](Value from) { return need(from, stacking); });
  Operation *op = value.getDefiningOp();
  if (!op)
    return false;
  FailureOr<SmallVector<Stacking>> forms = operandsFor(op, stacking);
  return succeeded(forms) && llvm::all_of(llvm::zip(op->getOperands(), *forms), [&](auto operand) {
           return need(std::get<0>(operand), std::get<1>(operand));
         });
}

StringRef MergePlan::make(tt::FuncOp kernel, int axis, int64_t mergedRows,
                          function_ref<bool(Operation *)> mayUnmask) {
  gridAxis = axis;
  SetVector<Operation *> dotLoops;
  if (StringRef reason = findBlock(kernel, dotLoops); !reason.empty())
    return reason;
  members = mergedRows / rows;
  // A region then shows by its inputs whether it depends on the program.
  for (Operation *id : findOperations<tt::GetProgramIdOp>(kernel))
    id->moveBefore(&kernel.front(), kernel.front().begin());
  for (Operation *op : dotLoops)
    loops.push_back({nullptr, cast<scf::ForOp>(op), nullptr});
  auto differs = [&](scf::ForOp loop) {
    return varying.contains(loop.getLowerBound()) || varying.contains(loop.getUpperBound());
  };
  if (!findKeys(kernel) ||
      llvm::any_of(loops, [&](LoopSplit::Parts parts) { return differs(parts.main); })) {
    for (LoopSplit::Parts &parts : loops)
      parts = LoopSplit(parts.main, mayUnmask).apply(unequal.contains(parts.main.getLowerBound()));
    if (!findKeys(kernel))
      return "neighbouring programs are not likely to share the right operand of a dot";
  }

  SmallVector<Value> tested(keys.getArrayRef());
  for (Operation *around = block->getParentOp(); around != kernel; around = around->getParentOp())
    tested.push_back(cast<scf::IfOp>(around).getCondition());
  bool isPossible =
      llvm::all_of(tested, [&](Value value) { return isRecomputable(value, unequal, &probes); });
  for (LoopSplit::Parts parts : loops)
    for (scf::ForOp loop : {parts.head, parts.main, parts.tail})
      isPossible &= !loop || (need(loop.getLowerBound(), {}) && need(loop.getUpperBound(), {}));

  // Any axis will do along which all that a store needs can be stacked.
  for (auto &[store, stacking] : stores) {
    auto type = dyn_cast<RankedTensorType>(store.getPtr().getType());
    for (int along = 0; type && along < type.getRank() && stacking.isPlain(); ++along) {
      auto before = needs;
      if (type.getDimSize(along) == rows &&
          llvm::all_of(store->getOperands(), [&](Value value) { return need(value, {along}); }))
        stacking = {along};
      else
        needs = std::move(before);
    }
    isPossible &= !stacking.isPlain();
  }
  return isPossible ? "" : "the rows of its block are not independent of one another";
}

} // namespace tilewright
