#include "GPU/Layout/Ordering.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Target/TritonOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whatever passes through shared memory may, in one layout or another.
static bool mayHoldBarrier(Operation *op) {
  return isa<tt::ReduceOp, tt::ScanOp, tt::GatherOp, tt::HistogramOp>(op) ||
         (isa<tt::AtomicRMWOp, tt::AtomicCASOp>(op) && !op->use_empty()) ||
         llvm::is_contained({"ttg", "ttng"}, op->getName().getDialectNamespace());
}

static Type addressTypeOf(Operation *op) {
  return op->getNumOperands() ? op->getOperand(0).getType() : nullptr;
}

Ordering::Ordering(Operation *function, Encodings &encodings)
    : function(function), encodings(encodings), wasWidened(function->removeAttr(kWidenedAttr)),
      areArgumentsDisjoint(function->removeAttr(kDisjointAttr)) {
  unsigned barriers = 0;
  DenseSet<Operation *> loopsWithBarriers;
  auto outermostLoop = [](Operation *op) {
    Operation *loop = nullptr;
    for (; op; op = op->getParentOp())
      loop = isa<LoopLikeOpInterface>(op) ? op : loop;
    return loop;
  };
  function->walk([&](Operation *op) {
    if (Operation *loop = mayHoldBarrier(op) ? outermostLoop(op) : nullptr)
      loopsWithBarriers.insert(loop);
  });
  function->walk([&](Operation *op) {
    if (MemoryAccess::of(op))
      before[op] = {barriers, loopsWithBarriers.contains(outermostLoop(op)), addressTypeOf(op)};
    barriers += mayHoldBarrier(op);
  });
}

const LinearLayout *Ordering::layoutOf(Value value) const {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getEncoding() ? encodings.linear(encodings.of(value), type) : nullptr;
}

/// Whether every warp is sure to wait at `op` for all others.
bool Ordering::isBarrier(Operation *op) const {
  if (isNamed(op, "gpu.barrier") || isNamed(op, "ttg.barrier"))
    return true;
  const LinearLayout *from =
      isa<ttg::ConvertLayoutOp, tt::ReduceOp>(op) ? layoutOf(op->getOperand(0)) : nullptr;
  if (!from || from->warpCopies() > 1)
    return false;
  if (auto reduce = dyn_cast<tt::ReduceOp>(op)) {
    auto type = cast<RankedTensorType>(op->getOperand(0).getType());
    uint32_t bits = axisBits(type.getShape(), reduce.getAxis());
    return llvm::any_of(from->warps, [&](uint32_t basis) { return basis & bits; });
  }
  const LinearLayout *to = layoutOf(op->getResult(0));
  return to && movementBetween(*from, *to) == Movement::AcrossWarps;
}

static bool commute(Operation *a, Operation *b) {
  auto first = dyn_cast<tt::AtomicRMWOp>(a), second = dyn_cast<tt::AtomicRMWOp>(b);
  return first && second && first.getAtomicRmwOp() == second.getAtomicRmwOp() &&
         first.getAtomicRmwOp() != tt::RMWOp::XCHG;
}

bool Ordering::hasLostOrder(const MemoryAccess &first, const MemoryAccess &second) const {
  if (!first.synchronizes && !second.synchronizes &&
      (!first.conflictsWith(second, areArgumentsDisjoint) || commute(first.op, second.op)))
    return false;
  auto a = before.find(first.op), b = before.find(second.op);
  if (a == before.end() || b == before.end() || a->second.barriers != b->second.barriers)
    return true;
  // One thread makes both accesses to each address.
  if (tt::isAccess(first.op) && tt::isAccess(second.op) &&
      first.op->getOperand(0) == second.op->getOperand(0)) {
    const LinearLayout *layout = layoutOf(first.op->getOperand(0));
    if (first.op == second.op || (layout && layout->warpCopies() == 1))
      return false;
  }
  return wasWidened || (a->second.loopsOverBarrier && b->second.loopsOverBarrier) ||
         a->second.type != addressTypeOf(first.op) || b->second.type != addressTypeOf(second.op);
}

bool Ordering::mustFollow(const MemoryAccess &later, const Pending &pending) const {
  return llvm::any_of(pending, [&](const MemoryAccess *a) { return hasLostOrder(*a, later); });
}

void Ordering::visit(Region &region, Pending &pending) {
  // Jumps lead only forward, so a block's predecessors come before it.
  DenseMap<Block *, Pending> atStart;
  for (Block &block : region) {
    if (!block.isEntryBlock())
      pending = atStart.lookup(&block);
    for (Operation &op : block)
      visit(&op, pending);
    for (Block *next : block.getSuccessors())
      atStart[next].insert_range(pending);
  }
}

void Ordering::visit(Operation *op, Pending &pending) {
  if (isBarrier(op))
    return pending.clear();
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    Pending otherwise = pending;
    visit(branch.getThenRegion(), pending);
    visit(branch.getElseRegion(), otherwise);
    return pending.insert_range(otherwise);
  }

  // What must follow an access before a loop waits once, outside it.
  SmallVector<const MemoryAccess *> inside;
  op->walk([&](Operation *nested) {
    if (auto found = accesses.find(nested); found != accesses.end())
      inside.push_back(&found->second);
  });
  if (llvm::any_of(inside, [&](const MemoryAccess *a) { return mustFollow(*a, pending); })) {
    Emitter builder(op);
    syncWarps(builder);
    pending.clear();
    ++added;
  }
  if (!isa<scf::ForOp, scf::WhileOp>(op))
    return pending.insert_range(inside);
  Pending skipped = pending;
  for (int iteration = 0; iteration < 2; ++iteration)
    for (Region &region : op->getRegions()) {
      visit(region, pending);
      skipped.insert_range(pending);
    }
  pending = skipped;
}

unsigned Ordering::restore() {
  for (MemoryAccess &access : memoryAccessesIn(function))
    accesses.try_emplace(access.op, std::move(access));
  Pending pending;
  visit(function->getRegion(0), pending);
  return added;
}

} // namespace tilewright::nvidia
