// Triton copies a loop's loads ahead only if they feed a `dot`, and otherwise counts on other
// programs to fill the wait. A launch with one or two programs for each multiprocessor has none.

#include "Dialect/TT/Ops.h"
#include "NVIDIA/Index/Alignment.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Launch/Topics.h"
#include "NVIDIA/Values.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = Survey::Term;

constexpr int kStages = 3;
/// With this much on its way to each multiprocessor, memory is busy without our help.
constexpr int64_t kEnoughBytesInFlight = 32 << 10;
/// Copies go through shared memory, with barriers. Measured on an H100, that pays only in loops
/// that are long, load much, load it in the widest vectors, and compute little.
constexpr int64_t kLeastTrips = 8, kLeastBytes = 8 << 10;
constexpr double kMostInstructionsPerByte = 5;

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
static int64_t bytesWorthCopying(scf::ForOp loop, const AxisInfo &axes, unsigned warps) {
  ThreadCost cost(axes, warps);
  int64_t bytes = 0;
  double allowance = 0;
  for (tt::LoadOp load : loop.getOps<tt::LoadOp>()) {
    for (Value source : sourcesOf({load.getPtr(), load.getMask()}))
      if (auto earlier = source.getDefiningOp<tt::LoadOp>(); earlier && loop->isAncestor(earlier))
        return 0;
    int64_t size = pointeeBytes(load.getPtr());
    if (auto type = dyn_cast<RankedTensorType>(load.getPtr().getType());
        type && cost.widthOf(load, axes) * size == kWidestAccessBytes) {
      bytes += type.getNumElements() * size;
      allowance += kMostInstructionsPerByte * cost.runsOf(load) * static_cast<double>(size);
    }
  }
  for (Operation &op : *loop.getBody())
    if (op.getNumResults() == 1 && isa<FloatType>(getElementTypeOrSelf(op.getResult(0))))
      allowance -= cost.runsOf(&op) * instructionsFor(&op);
  return bytes >= kLeastBytes && bytes <= kEnoughBytesInFlight && allowance >= 0 ? bytes : 0;
}

/// Whether `loop` loads nothing that the kernel writes before it ends.
static Term loadsAreApart(scf::ForOp loop, Operation *kernel, Survey &survey) {
  auto isBelow = [&](Operation *a, Operation *b) {
    Value pointers = a->getOperand(0);
    Term lastByte = survey.make(Step::Add, survey.boundsOf(pointers),
                                survey.constant(pointeeBytes(pointers) - 1));
    return survey.less(lastByte, survey.boundsOf(b->getOperand(0)));
  };
  Operation *outermost = loop;
  while (auto around = outermost->getParentOfType<LoopLikeOpInterface>())
    outermost = around;
  Term apart = survey.constant(1);
  kernel->walk([&](Operation *op) {
    if (op == outermost)
      return WalkResult::interrupt();
    if (isa<tt::StoreOp>(op)) {
      for (Operation *load : loop.getOps<tt::LoadOp>())
        apart =
            survey.both(apart, survey.make(Step::Maximum, isBelow(op, load), isBelow(load, op)));
    } else if (op->getNumRegions() == 0 && !isa<tt::LoadOp>(op) && !isMemoryEffectFree(op)) {
      apart.reset();
    }
    return WalkResult::advance();
  });
  return apart;
}

void askAboutPipelining(Operation *kernel, const IndexOptions &options, Survey &survey) {
  // The launch may yet show that sizes are even, so widths are checked again after its answers.
  auto sizes = unalignedArguments(kernel, AxisInfo(kernel), kLargestFactor);
  llvm::erase_if(sizes, [&](Value size) { return !options.align || options.isOpaque(size); });
  AxisInfo best(kernel, multiplesOf(kLargestFactor, sizes));
  kernel->walk([&](scf::ForOp loop) {
    int64_t bytes = isPlain(loop) ? bytesWorthCopying(loop, best, options.warps) : 0;
    if (bytes == 0)
      return;
    Term length = survey.make(Step::Subtract, survey.inFirstProgram(loop.getUpperBound()),
                              survey.inFirstProgram(loop.getLowerBound()));
    Term trips = survey.make(Step::Divide, length, survey.inFirstProgram(loop.getStep()));
    Term room = survey.make(Step::Multiply, survey.multiprocessors(),
                            survey.constant(kEnoughBytesInFlight / bytes));
    Term pays = survey.less(survey.constant(kLeastTrips - 1), trips);
    if (!options.force)
      pays = survey.both(
          pays, survey.less(survey.programs(), survey.make(Step::Add, room, survey.constant(1))));
    survey.ask(survey.both(pays, loadsAreApart(loop, kernel, survey)), [=](unsigned answer) {
      if (answer == 0 || bytesWorthCopying(loop, AxisInfo(kernel), options.warps) == 0) {
        emitRemark(loop->getLoc(), "pipelining: not in this launch, which has many programs, short "
                                   "loops, narrow loads, or a store that may meet a load");
        return false;
      }
      loop->setAttr("tt.num_stages", Builder(kernel).getI32IntegerAttr(kStages));
      emitRemark(loop->getLoc(), "pipelining: for launches of few programs, ")
          << bytes << " bytes are loaded " << kStages - 1 << " iterations ahead";
      return true;
    });
  });
}

} // namespace tilewright::nvidia
