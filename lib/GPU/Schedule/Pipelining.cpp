// Triton copies a loop's loads ahead only if they feed a `dot`, and otherwise counts on other
// programs to fill the wait. A launch with one or two programs for each multiprocessor has none.

#include "GPU/Schedule/Pipelining.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/ThreadCost.h"
#include "GPU/Specialize/Alignment.h"
#include "GPU/Target/Instructions.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = GuardBuilder::Term;

constexpr int kStages = 3;

/// Whether nothing in `loop` but plain loads and stores cares when it happens.
static bool isPlain(scf::ForOp loop) {
  auto visit = [](Operation *op) {
    auto load = dyn_cast<tt::LoadOp>(op);
    bool isPlain =
        load ? !load.getIsVolatile() && op->getParentOp() == op->getParentOfType<scf::ForOp>()
             : isa<tt::StoreOp, scf::IfOp>(op) ||
                   (isMemoryEffectFree(op) &&
                    !isa<LoopLikeOpInterface, tt::DotOp, tt::DotScaledOp>(op));
    return isPlain ? WalkResult::advance() : WalkResult::interrupt();
  };
  return loop->getDiscardableAttrs().empty() && !loop.getBody()->walk(visit).wasInterrupted();
}

/// The bytes that one iteration would copy ahead, or 0 if that would not pay.
static int64_t bytesWorthCopying(scf::ForOp loop, const AxisInfo &axes,
                                 const SpecializeOptions &options) {
  ThreadCost cost = options.costOf(axes);
  int64_t bytes = 0;
  double allowance = 0;
  for (tt::LoadOp load : loop.getOps<tt::LoadOp>()) {
    if (llvm::any_of(backwardSliceOf({load.getPtr(), load.getMask()}), [&](Value source) {
          return source.getDefiningOp<tt::LoadOp>() && loop->isAncestor(source.getDefiningOp());
        }))
      return 0;
    int64_t size = pointeeBytes(load.getPtr());
    if (auto type = dyn_cast<RankedTensorType>(load.getPtr().getType());
        type && cost.widthOf(load, axes) * size == kWidestAccessBytes) {
      bytes += type.getNumElements() * size;
      allowance +=
          options.tuning.mostInstructionsPerByte * cost.runsOf(load) * static_cast<double>(size);
    }
  }
  for (Operation &op : *loop.getBody())
    if (op.getNumResults() == 1 && isa<FloatType>(getElementTypeOrSelf(op.getResult(0))))
      allowance -= cost.runsOf(&op) * instructionsFor(&op);
  return bytes >= options.tuning.leastBytesToCopy && bytes <= options.tuning.enoughBytesInFlight &&
                 allowance >= 0
             ? bytes
             : 0;
}

/// Whether `loop` loads nothing that the kernel writes before it ends.
static Term loadsAreApart(scf::ForOp loop, Operation *kernel, GuardBuilder &guards) {
  auto isBelow = [&](Operation *a, Operation *b) {
    Value pointers = a->getOperand(0);
    Term lastByte = guards.make(Step::Add, guards.boundsOf(pointers),
                                guards.constant(pointeeBytes(pointers) - 1));
    return guards.less(lastByte, guards.boundsOf(b->getOperand(0)));
  };
  Operation *outermost = loop;
  while (auto around = outermost->getParentOfType<LoopLikeOpInterface>())
    outermost = around;
  Term apart = guards.constant(1);
  kernel->walk([&](Operation *op) {
    if (op == outermost)
      return WalkResult::interrupt();
    if (isa<tt::StoreOp>(op)) {
      for (Operation *load : loop.getOps<tt::LoadOp>())
        apart =
            guards.both(apart, guards.make(Step::Maximum, isBelow(op, load), isBelow(load, op)));
    } else if (op->getNumRegions() == 0 && !isa<tt::LoadOp>(op) && !isMemoryEffectFree(op)) {
      apart.reset();
    }
    return WalkResult::advance();
  });
  return apart;
}

void guardPipelining(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  // The launch may yet show that sizes are even, so widths are checked again after its answers.
  auto sizes = unalignedArguments(kernel, AxisInfo(kernel), kLargestFactor);
  llvm::erase_if(sizes, [&](Value size) { return !options.align || options.isOpaque(size); });
  AxisInfo best(kernel, multiplesOf(kLargestFactor, sizes));
  kernel->walk([&](scf::ForOp loop) {
    int64_t bytes = isPlain(loop) ? bytesWorthCopying(loop, best, options) : 0;
    if (bytes == 0)
      return;
    Term length = guards.make(Step::Subtract, guards.inFirstProgram(loop.getUpperBound()),
                              guards.inFirstProgram(loop.getLowerBound()));
    Term trips = guards.make(Step::Divide, length, guards.inFirstProgram(loop.getStep()));
    Term room = guards.make(Step::Multiply, guards.multiprocessors(),
                            guards.constant(options.tuning.enoughBytesInFlight / bytes));
    Term pays = guards.less(guards.constant(options.tuning.leastTripsToCopy - 1), trips);
    if (!options.force)
      pays = guards.both(pays, guards.atMost(guards.programs(), room));
    guards.ask(guards.both(pays, loadsAreApart(loop, kernel, guards)), [=](unsigned answer) {
      if (answer == 0 || bytesWorthCopying(loop, AxisInfo(kernel), options) == 0) {
        emitRemark(loop->getLoc(), "pipelining: not in this launch, which has many programs, short "
                                   "loops, narrow loads, or a store that may meet a load")
            << verdict(false);
        return;
      }
      loop->setAttr("tt.num_stages", Builder(kernel).getI32IntegerAttr(kStages));
      emitRemark(loop->getLoc(), "pipelining: for launches of few programs, ")
          << bytes << " bytes are loaded " << kStages - 1 << " iterations ahead" << verdict(true);
    });
  });
}

} // namespace tilewright::nvidia
