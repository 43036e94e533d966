// Triton's pipeline ends each iteration with its copies for a later one. If the iteration waits for
// its `wgmma`, a warp first idles while that runs, and then issues the copies while the tensor
// cores idle. The two can overlap:
//
//     wait for slot k                   wait for slot k
//     d += wgmma(slot k)                d += wgmma(slot k)
//     wait for d                        copy to slot k + 2
//     copy to slot k + 2                wait for d
//
// Triton places its barriers afterwards, and so orders the copy after the last iteration's reads.

#include "Analysis/Origins.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool isView(Operation *op) {
  return op && op->getName().getStringRef().starts_with("ttg.memdesc_");
}

/// Moves `op` before `place` in its block, unless it needs more than arithmetic from between them.
static bool moveUp(Operation *op, Operation *place) {
  auto isBetween = [&](Operation *each) {
    return each && each->getBlock() == place->getBlock() && !each->isBeforeInBlock(place);
  };
  SetVector<Operation *> needed;
  for (Value value : coneOf(op->getOperands(), operandsIf(isBetween)))
    if (isBetween(value.getDefiningOp()))
      needed.insert(value.getDefiningOp());
  if (needed.contains(place) ||
      !llvm::all_of(needed, [](Operation *each) { return isAddressing(each) || isView(each); }))
    return false;
  for (Operation *each : topologicalSort(needed))
    each->moveBefore(place);
  op->moveBefore(place);
  return true;
}

/// The first value and the period of a number that `loop` counts up, and starts again from 0.
static std::optional<std::pair<int64_t, int64_t>> cycleOf(Value slot, scf::ForOp loop) {
  auto next = slot.getDefiningOp<arith::SelectOp>();
  auto wraps = next ? next.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  auto sum = wraps ? wraps.getLhs().getDefiningOp<arith::AddIOp>() : nullptr;
  auto carried = sum ? dyn_cast<BlockArgument>(sum.getLhs()) : nullptr;
  OpOperand *first = carried ? loop.getTiedLoopInit(carried) : nullptr;
  if (!first || loop.getTiedLoopYieldedValue(carried)->get() != slot ||
      wraps.getPredicate() != arith::CmpIPredicate::sge || next.getFalseValue() != sum ||
      !matchPattern(next.getTrueValue(), m_Zero()) || !matchPattern(sum.getRhs(), m_One()))
    return std::nullopt;
  auto start = getConstantIntValue(first->get()), period = getConstantIntValue(wraps.getRhs());
  if (!start || !period || *start < -1 || *start >= *period)
    return std::nullopt;
  return std::pair{(*start + 1) % *period, *period};
}

/// Whether nothing may read the slot of `copy` from the start of its iteration up to the copy.
static bool fillsSpareSlot(Operation *copy, scf::ForOp loop, Operation *lastWait) {
  Operation *slot = copy->getOperand(1).getDefiningOp();
  if (!isNamed(slot, "ttg.memdesc_index"))
    return false;
  auto written = cycleOf(slot->getOperand(1), loop);
  // A `wgmma` after the last wait runs on into the next iteration.
  std::function<bool(Operation *)> endsInTime = [&](Operation *user) {
    if (isView(user))
      return llvm::all_of(user->getUsers(), endsInTime);
    return isNamed(user, "ttg.local_load") || isNamed(user, "ttng.warp_group_dot_wait") ||
           (isWgmma(user) && user->getBlock() == loop.getBody() && user->isBeforeInBlock(lastWait));
  };
  return written && llvm::all_of(slot->getOperand(0).getUsers(), [&](Operation *other) {
           if (other == slot || !loop->isAncestor(other))
             return true;
           auto read = isNamed(other, "ttg.memdesc_index") ? cycleOf(other->getOperand(1), loop)
                                                           : std::nullopt;
           return read && read->second == written->second && read->first != written->first &&
                  endsInTime(other);
         });
}

/// Then ptxas spreads the copies among that arithmetic, which on average is as fast.
static bool isFollowedByArithmetic(Operation *wait) {
  return llvm::any_of(wait->getUsers(),
                      [](Operation *user) { return user->hasTrait<OpTrait::Elementwise>(); });
}

static void copyDuringProduct(scf::ForOp loop, const SpecializeOptions &options) {
  Block &body = *loop.getBody();
  auto waits = llvm::filter_to_vector(llvm::make_pointer_range(body), [](Operation *op) {
    return isNamed(op, "ttng.warp_group_dot_wait") && propertyOf(op, "pendings") == 0;
  });
  if (waits.empty() || (!options.force && isFollowedByArithmetic(waits.front())))
    return;
  // A wait for copies counts their groups, so they keep their order, and pass no such wait.
  SmallVector<Operation *> rest;
  for (Operation *op = waits.front(); op; op = op->getNextNode())
    rest.push_back(op);
  Operation *moved = nullptr;
  for (Operation *op : rest) {
    if (isNamed(op, "ttg.async_copy_global_to_local")) {
      if (!fillsSpareSlot(op, loop, waits.back()) || !moveUp(op, waits.front()))
        return;
      remarkOnSchedule(op->getLoc(), true) << "early: this is copied while a dot runs";
      moved = op;
    } else if (isNamed(op, "ttg.async_commit_group") && moved) {
      if (!moveUp(op, waits.front()))
        return;
    } else if (containsOperation(op, [](Operation *inner) {
                 return inner->getName().getStringRef().contains(".async_");
               })) {
      return;
    }
  }
}

void copyDuringDots(tt::FuncOp kernel, const SpecializeOptions &options) {
  for (scf::ForOp loop : readingDotLoopsOf(kernel))
    copyDuringProduct(loop, options);
}

} // namespace tilewright::nvidia
