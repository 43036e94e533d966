// Which loops are rescheduled, and when a GPU gains from splitting one.

#include "Dialect/TW/PipeOps.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/SplitLoop.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

SmallVector<scf::ForOp> dotLoopsOf(Operation *kernel) {
  if (containsOperation(kernel, [](Operation *op) {
        return op->hasAttr("tt.warp_specialize") || op->hasAttr("tt.flatten") ||
               isa<tw::WarpSpecializeOp>(op) || leavesRegistersInUse(op);
      }))
    return {};
  return findOperations<scf::ForOp>(kernel, [](Operation *loop) {
    return containsOperation(loop, isDot) && findOperations<LoopLikeOpInterface>(loop).size() == 1;
  });
}

SmallVector<scf::ForOp> readingDotLoopsOf(Operation *kernel) {
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  llvm::erase_if(loops, mayFollowWrite);
  if (!loops.empty() &&
      llvm::any_of(memoryAccessesIn(kernel), std::mem_fn(&MemoryAccess::synchronizes)))
    loops.clear();
  return loops;
}

bool onlyAccumulates(tt::DotOp dot) {
  return llvm::all_of(dot->getUses(), [](OpOperand &use) {
    return isa<scf::YieldOp>(use.getOwner()) ||
           (isa<tt::DotOp>(use.getOwner()) && use.getOperandNumber() == kAccumulator);
  });
}

bool isAddressing(Operation *op) {
  return isa_and_present<arith::ArithDialect>(op->getDialect()) || tt::rearrangesLanes(op) ||
         isa<tt::SplatOp, tt::AddPtrOp, tt::MakeRangeOp, tt::BitcastOp, tt::GetProgramIdOp>(op);
}

bool readsSpecialRegister(Operation *op) {
  auto assembly = dyn_cast<tt::ElementwiseInlineAsmOp>(op);
  return assembly && assembly.getAsmString().contains('%');
}

bool hasIndependentPrograms(Operation *kernel) {
  SmallVector<MemoryAccess> accesses = memoryAccessesIn(kernel);
  auto mayWait = [&](const MemoryAccess &poll) {
    return poll.op->getParentOfType<scf::WhileOp>() &&
           llvm::any_of(accesses, [&](const MemoryAccess &other) {
             return poll.conflictsWith(other, /*areArgumentsDisjoint=*/true);
           });
  };
  return !containsOperation(kernel, readsSpecialRegister) &&
         llvm::none_of(accesses, [&](const MemoryAccess &access) {
           return access.synchronizes || isa<tt::AtomicRMWOp>(access.op) || mayWait(access);
         });
}

bool mayChangeLayouts(Operation *kernel) {
  AxisInfo claimed(kernel), proven = prove(kernel, {});
  return !containsOperation(kernel,
                            [&](Operation *op) { return isWidthOverclaimed(op, claimed, proven); });
}

bool mayFollowWrite(scf::ForOp loop) {
  Operation *outermost = loop;
  while (auto around = outermost->getParentOfType<LoopLikeOpInterface>())
    outermost = around;
  auto kernel = loop->getParentOfType<tt::FuncOp>();
  bool found = false;
  kernel.walk([&](Operation *op) {
    std::optional<MemoryAccess> access = MemoryAccess::of(op);
    bool isElsewhere = !outermost->isAncestor(op) && insideMutuallyExclusiveRegions(op, loop);
    found |= access && access->writes && !isElsewhere;
    return op == outermost ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

static Assumptions withoutMask(Operation *access) {
  Assumptions assumed;
  assumed.trueComparisons.insert(tt::maskOf(access));
  return assumed;
}

static bool isNarrowedByMask(Operation *access, const SpecializeOptions &options) {
  auto kernel = access->getParentOfType<tt::FuncOp>();
  AxisInfo masked(kernel);
  return options.costOf(masked).savingOf(access, AxisInfo(kernel, withoutMask(access))) > 0;
}

bool mayLoseMask(Operation *access, const SpecializeOptions &options) {
  if (!tt::isAccess(access) || !isNarrowedByMask(access, options))
    return true;
  auto kernel = access->getParentOfType<tt::FuncOp>();
  Assumptions unmasked = withoutMask(access);
  return !mayFollowWrite(access->getParentOfType<scf::ForOp>()) &&
         !isWidthOverclaimed(access, AxisInfo(kernel, unmasked), prove(kernel, unmasked));
}

void separateReturns(tt::FuncOp kernel) {
  for (Block &block : llvm::make_early_inc_range(kernel.getBody()))
    while (isa<tt::ReturnOp>(block.front()) && block.getNumArguments() == 0 && !block.use_empty() &&
           !block.hasOneUse()) {
      OpBuilder b(kernel);
      block.use_begin()->set(b.createBlock(&block));
      b.clone(block.front());
    }
}

void roundMarkedProducts(Operation *kernel) {
  kernel->walk([](arith::MulFOp product) {
    if (!product->hasAttr(kRoundedAttr))
      return;
    Emitter b(product);
    auto rounded = tt::ElementwiseInlineAsmOp::create(
        b, product->getResultTypes(), "mul.rn.f32 $0, $1, $2;", "=f,f,f", /*pure=*/true,
        /*packed_element=*/1, product->getOperands());
    replaceOperation(product, rounded->getResults());
  });
}

/// From the guard to the pass: this loop has few iterations.
constexpr StringLiteral kShortAttr = "tw.short";

/// Whether the main loop would spare a thread many selects in each iteration.
static bool sparesSelects(const LoopSplit &split, scf::ForOp loop,
                          const SpecializeOptions &options) {
  int64_t selects = 0;
  for (Operation *user : split.unmasked())
    if (auto type =
            tt::isAccess(user) ? nullptr : dyn_cast<RankedTensorType>(user->getResult(0).getType()))
      selects += type.getNumElements();
  return selects >= options.tuning.leastSelectsToSplit * Footprint(loop, options).threads;
}

static LoopSplit splitOf(scf::ForOp loop, const SpecializeOptions &options) {
  return {loop, [&](Operation *op) { return mayLoseMask(op, options); }};
}

/// A bound from above, which a minimum has even if one of its sides is loaded.
static GuardBuilder::Term ceilingOf(Value value, GuardBuilder &guards) {
  auto minimum = value.getDefiningOp<arith::MinSIOp>();
  if (!minimum || guards.boundsOf(value))
    return guards.boundsOf(value);
  GuardBuilder::Term left = ceilingOf(minimum.getLhs(), guards);
  return left ? left : ceilingOf(minimum.getRhs(), guards);
}

void guardShortLoops(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  for (scf::ForOp loop : dotLoopsOf(kernel)) {
    if (!LoopSplit::isCounted(loop) || !sparesSelects(splitOf(loop, options), loop, options))
      continue;
    GuardBuilder::Term least = guards.make(Step::Multiply, guards.boundsOf(loop.getStep()),
                                           guards.constant(options.tuning.leastTripsToSplit));
    guards.ask(guards.less(ceilingOf(loop.getUpperBound(), guards), least),
               [loop](unsigned answer) {
                 if (answer)
                   loop->setAttr(kShortAttr, UnitAttr::get(loop->getContext()));
               });
  }
}

void splitMaskedLoops(tt::FuncOp kernel, const SpecializeOptions &options) {
  for (scf::ForOp loop : dotLoopsOf(kernel)) {
    bool isShort = loop->removeAttr(kShortAttr) != nullptr;
    if (!LoopSplit::isCounted(loop))
      continue;
    LoopSplit split = splitOf(loop, options);
    if (split.unmasked().empty())
      continue;
    bool widens = llvm::any_of(split.unmasked(), [&](Operation *user) {
      return tt::isAccess(user) && isNarrowedByMask(user, options);
    });
    if (!options.force && !widens && (isShort || !sparesSelects(split, loop, options))) {
      remarkOnSchedule(loop.getLoc(), false)
          << "split: not this loop, whose masks cost less than a second loop";
      continue;
    }
    remarkOnSchedule(loop.getLoc(), true)
        << "split: a main loop runs where " << split.unmasked().size() << " masks are known";
    split.apply();
  }
  roundMarkedProducts(kernel);
}

void guardMasksOfOperands(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards,
                          LaunchFacts &facts) {
  // Such a loop does little but issue copies. Others got slower, as ptxas ordered them anew.
  auto isLoaded = [](Value operand) {
    auto turned = operand.getDefiningOp<tt::TransOp>();
    return (turned ? turned.getSrc() : operand).getDefiningOp<tt::LoadOp>() != nullptr;
  };
  auto isPlain = [&](tt::DotOp dot) {
    return options.force || (dot.getType().getDimSize(0) >= options.gpu.matmulRows &&
                             onlyAccumulates(dot) && isLoaded(dot.getA()) && isLoaded(dot.getB()));
  };
  SmallVector<Operation *> loads;
  for (scf::ForOp loop : dotLoopsOf(kernel))
    if (llvm::all_of(findOperations<tt::DotOp>(loop), isPlain))
      llvm::append_range(loads, findOperations(loop, llvm::IsaPred<tt::LoadOp>));
  if (!loads.empty())
    guardMasks(kernel, loads, /*leastShare=*/0, options, guards, facts);
}

} // namespace tilewright::nvidia
