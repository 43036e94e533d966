// `wgmma`s finish in order, and a wait leaves a given number of the latest running.
//
// To keep one running through the next iteration's wait, the release of its slot must come after
// that wait. This alone could deadlock a correct kernel, whose writer may need the slot first. So a
// warp that finds it would block pays what it owes before it does: it has nothing better to do.

#include "GPU/Pipes/BufferUses.h"
#include "GPU/Pipes/Wgmma.h"
#include "GPU/Target/TritonOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {
namespace {

/// Whether the only use of `value` is to be summed into, which needs no wait.
bool isOnlyAccumulated(Value value) {
  return value.hasOneUse() && isAccumulatorOfWgmma(*value.use_begin());
}

/// Waits until at most `running` mmas are left. `results` are then safe to use. Unless told that
/// this concerns one warp group, Triton 3.9 makes all wait.
void awaitMmas(Emitter &b, ValueRange results, size_t running) {
  Operation *wait = createForeign(b, "ttng.warp_group_dot_wait", results, results.getTypes(),
                                  {{"pendings", b.getI32IntegerAttr(static_cast<int32_t>(running))},
                                   {"warpGroupLocal", b.getUnitAttr()}});
  for (auto [early, late] : llvm::zip_equal(llvm::to_vector(results), wait->getResults()))
    early.replaceAllUsesExcept(late, wait);
}

/// ptxas would move a wait up past the arithmetic that it is meant to follow, but not out of its
/// basic block. This loop never repeats.
void startBasicBlock(Emitter &b) {
  runPtx(
      b,
      ".reg .pred never; .reg .b64 now; again: mov.u64 now, %clock64; setp.lt.s64 never, now, 0; "
      "@never bra.uni again;",
      {});
}

class Scheduler {
public:
  Scheduler(const InPlaceReads &reads, const Pipes &pipes) : reads(reads), pipes(pipes) {}

  void run(Block *block) {
    if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp()); loop && onlyAccumulates(loop))
      return overlapIterations(loop);
    SmallVector<Operation *> running;
    bool hasComputed = false;
    for (Operation &op : *block) {
      size_t count = running.size();
      while (count > 0 && !mustFollow(&op, running[count - 1]))
        --count;
      if (Emitter b(&op); count > 0 && hasComputed)
        startBasicBlock(b);
      retire(running, count, &op);
      hasComputed = count == 0 && !isWgmma(&op) && (hasComputed || isArithmetic(op));
      if (canRunOn(&op)) {
        setProperty(&op, "isAsync", BoolAttr::get(op.getContext(), true));
        running.push_back(&op);
      }
    }
  }

private:
  bool canRunOn(Operation *op) const {
    auto found = reads.find(op);
    if (found == reads.end() || elementBits(op->getResult(0).getType()) != 32)
      return false;
    // Triton would reuse the memory of a copy too early, and adds up partial sums of fp8 itself.
    bool isLeftInRegisters = isa<RankedTensorType>(op->getOperand(0).getType());
    ShapedType right = tw::ViewOp(found->second.back().view).getAlloc().getTensor();
    bool hasPartialSums = isa<FloatType>(right.getElementType()) && elementBits(right) == 8 &&
                          propertyOf(op, "maxNumImpreciseAcc") <= right.getShape().back();
    return found->second.size() == (isLeftInRegisters ? 1 : 2) && !hasPartialSums;
  }

  bool disturbs(Operation *op, Operation *mma) const {
    return llvm::any_of(reads.find(mma)->second,
                        [&](LoadedBlock read) { return mayOverwrite(op, read); });
  }

  bool mustFollow(Operation *op, Operation *mma) const {
    if (op->hasTrait<OpTrait::IsTerminator>() || op == &op->getBlock()->back() ||
        (isWgmma(op) && !canRunOn(op)) || isNamed(op, "ttng.warp_group_dot_wait") ||
        isa<LoopLikeOpInterface>(op) || (op->getNumRegions() != 0 && hasEffects(op)))
      return true;
    Value result = mma->getResult(0);
    if (isOnlyAccumulated(result) && *result.user_begin() == op)
      return false;
    return disturbs(op, mma) ||
           llvm::any_of(result.getUsers(), [&](Operation *user) { return op->isAncestor(user); });
  }

  static bool isArithmetic(Operation &op) {
    return op.hasTrait<OpTrait::Elementwise>() && isMemoryEffectFree(&op) &&
           llvm::any_of(op.getResultTypes(), llvm::IsaPred<RankedTensorType>);
  }

  static bool hasEffects(Operation *op) { return !isMemoryEffectFree(op); }

  /// Waits for the first `count` mmas, and for those that sum into their results.
  static void retire(SmallVector<Operation *> &running, size_t count, Operation *before) {
    SmallVector<Value> results;
    for (size_t index = 0; index < count; ++index) {
      Value result = running[index]->getResult(0);
      auto *next =
          isOnlyAccumulated(result) ? llvm::find(running, *result.user_begin()) : running.end();
      if (next == running.end())
        results.push_back(result);
      else
        count = std::max<size_t>(count, next - running.begin() + 1);
    }
    running.erase(running.begin(), running.begin() + count);
    if (Emitter b(before); count > 0)
      awaitMmas(b, results, running.size());
  }

  /// Whether the result of `mma` is only summed into, from one iteration to the next.
  static bool isCarriedSum(Operation *mma, scf::ForOp loop) {
    Value first = mma->getOperand(kAccumulator), last = mma->getResult(0);
    while (isWgmma(first.getDefiningOp()) && first.hasOneUse())
      first = first.getDefiningOp()->getOperand(kAccumulator);
    while (isOnlyAccumulated(last))
      last = last.user_begin()->getResult(0);
    auto carried = dyn_cast<BlockArgument>(first);
    return carried && carried.getOwner() == loop.getBody() && carried.hasOneUse() &&
           last.hasOneUse() && loop.getTiedLoopYieldedValue(carried)->get() == last;
  }

  static SmallVector<Operation *> mmasOf(scf::ForOp loop) {
    return llvm::filter_to_vector(llvm::make_pointer_range(*loop.getBody()), isWgmma);
  }

  /// Whether nothing in `loop` must wait for its mmas but the releases that follow them all.
  bool onlyAccumulates(scf::ForOp loop) const {
    SmallVector<Operation *> mmas = mmasOf(loop);
    // Operands in registers would be overwritten by the next iteration.
    if (!llvm::all_of(mmas, [&](Operation *mma) {
          return canRunOn(mma) && reads.find(mma)->second.size() == 2 && isCarriedSum(mma, loop);
        }))
      return false;
    bool hasReleased = false;
    for (Operation &op : *loop.getBody()) {
      bool isLate = mmas.back()->isBeforeInBlock(&op);
      auto release = dyn_cast<tw::ReleaseOp>(op);
      if (release && isLate && release.getPipe().getDefiningOp<tw::PipeOp>().getCapacity() > 1)
        hasReleased = true;
      else if ((op.getNumRegions() != 0 && hasEffects(&op)) ||
               (hasReleased && isa<tw::WaitOp, tw::AcquireOp>(op)) ||
               llvm::any_of(mmas, [&](Operation *mma) { return disturbs(&op, mma); }))
        return false;
    }
    return true;
  }

  const PipeBarriers &barriersOf(Operation *step) const {
    return pipes.find(step->getOperand(0).getDefiningOp())->second;
  }

  void overlapIterations(scf::ForOp loop) {
    SmallVector<Operation *> mmas = mmasOf(loop);
    SmallVector<tw::ReleaseOp> releases;
    for (auto release : loop.getOps<tw::ReleaseOp>())
      if (llvm::any_of(mmas, [&](Operation *mma) { return disturbs(release, mma); }))
        releases.push_back(release);
    Emitter b(loop);
    IRRewriter rewriter(b);
    loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
        rewriter, SmallVector<Value>(releases.size(), PipeBarriers::nothingOwed(b)), false,
        [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
          return llvm::map_to_vector(
              releases, [&](tw::ReleaseOp release) { return barriersOf(release).owe(release); });
        }));

    SmallVector<Value> owed(loop.getRegionIterArgs().take_back(releases.size()));
    SmallVector<Value> sums, finalSums;
    for (Operation &op : llvm::make_range(loop.getBody()->begin(), ++mmas.back()->getIterator())) {
      if (isa<tw::WaitOp, tw::AcquireOp>(op))
        for (Value &debt : owed)
          debt = barriersOf(&op).payUnlessReady(&op, debt);
      if (!isWgmma(&op))
        continue;
      setProperty(&op, "isAsync", b.getBoolAttr(true));
      if (Value sum = op.getResult(0); !isOnlyAccumulated(sum)) {
        sums.push_back(sum);
        finalSums.push_back(loop.getResult(sum.use_begin()->getOperandNumber()));
      }
    }
    auto settle = [&](Operation *after, ValueRange results, size_t running, ValueRange debts) {
      b.setInsertionPointAfter(after);
      awaitMmas(b, results, running);
      for (Value debt : debts)
        PipeBarriers::pay(b, after, debt);
    };
    settle(mmas.back(), sums, mmas.size(), owed);
    settle(loop, finalSums, 0, loop.getResults().take_back(releases.size()));
    for (tw::ReleaseOp release : releases)
      release.erase();
  }

  const InPlaceReads &reads;
  const Pipes &pipes;
};

} // namespace

void overlapMmas(const InPlaceReads &reads, const Pipes &pipes) {
  // One mma stands for each block, which a loop that gains state does not keep.
  llvm::MapVector<Block *, Operation *> blocks;
  for (Operation *mma : llvm::make_first_range(reads))
    blocks.try_emplace(mma->getBlock(), mma);
  for (Operation *mma : llvm::make_second_range(blocks))
    Scheduler(reads, pipes).run(mma->getBlock());
}

} // namespace tilewright::nvidia
