// When a GPU gains from pipes, and how many slots and registers each partition gets.
//
// Triton's own pipeline makes all warps meet at a barrier in each iteration. That costs little in a
// plain matmul, whose tensor cores run on meanwhile. But attention needs each result at once, and
// then all warps wait together. With pipes they drift apart, and none computes addresses.

#include "Analysis/Origins.h"
#include "GPU/Pipes/Partitions.h"
#include "GPU/Schedule/DelayedDot.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Partition.h"
#include "GPU/Schedule/Schedule.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

namespace {

/// What one program needs, and the share of a multiprocessor that it gets.
struct Budget {
  /// Registers are handed out in steps.
  static constexpr int64_t kStep = 8, kLeastOfProducer = 40;

  Budget(const PipePlan &plan, const SpecializeOptions &options) {
    measure(plan, options);
    constexpr int64_t kReserved = Architecture::kReservedSharedBytes;
    constexpr int64_t kOfAllGroups = Architecture::kRegistersPerLane / Architecture::kWarpGroup;
    const Tuning &tuning = options.tuning;
    for (programs = tuning.mostPipedPrograms; groups > 0 && programs > 0; --programs) {
      // With more than for three groups, a consumer's share would pass what a thread can have.
      launched = kOfAllGroups / std::max<int64_t>(3, (groups + 1) * programs) / kStep * kStep;
      int64_t room = (options.gpu.sharedBytes + kReserved) / programs - 2 * kReserved - fixedBytes;
      capacity = std::min(room / bytesPerStage, tuning.mostSlots);
      int64_t spare = launched * (groups + 1) - groups * ofConsumer - ofProducer;
      if (spare >= -kStep && launched >= leastToLaunch &&
          capacity >= (programs > 1 ? tuning.stages : 2)) {
        ofProducer += spare < 0 ? spare : spare / (groups + 1) / kStep * kStep;
        return;
      }
    }
    programs = 0;
  }

  void measure(const PipePlan &plan, const SpecializeOptions &options) {
    auto bytesIn = [](ArrayRef<PipePlan::Field> fields) {
      int64_t bytes = 0;
      for (PipePlan::Field field : fields)
        bytes += bytesInBlock(field.load);
      return bytes;
    };
    const Tuning &tuning = options.tuning;
    fixedBytes = bytesIn(plan.invariants);
    for (const auto &[block, body] : plan.bodies) {
      auto loop = block->getParent()->getParentOfType<scf::ForOp>();
      Footprint footprint(loop, options);
      groups = footprint.threads / 32 / Architecture::kWarpGroup;
      unpipedPrograms = footprint.occupancy(tuning.stages);
      fixedBytes = std::max(fixedBytes, footprint.fixedBytes);
      SmallVector<tt::DotOp> dots = findOperations<tt::DotOp>(loop);
      for (tt::DotOp dot : dots)
        leastToLaunch = std::max(leastToLaunch, leastRegistersFor(dot));
      // Two groups overlap each other, and a narrow product is soon done.
      delaysDot |= groups == 1 && dots.size() == 2 &&
                   dots[1].getType().getDimSize(1) >= tuning.leastColumnsToDelay;
      int64_t needed =
          footprint.blockRegisters + tuning.spareRegistersOfConsumer + (delaysDot ? 2 * kStep : 0);
      ofConsumer = std::max<int64_t>(ofConsumer, llvm::alignTo(needed, kStep));
      int64_t bytes = 0;
      for (const PipePlan::Transfer &transfer : body.transfers)
        bytes += bytesIn(transfer.fields);
      bytesPerStage += llvm::is_contained(plan.rings, block) ? bytes : 0;
      // Each of its 128 threads holds two registers of address for every 16 bytes.
      needed = tuning.spareRegistersOfProducer + bytes / 1024;
      ofProducer = std::max<int64_t>(ofProducer, llvm::alignTo(needed, kStep));
    }
  }

  /// The consumer's warp groups, and the slots of each pipe.
  int64_t groups = 0, capacity = 0, fixedBytes = 0, bytesPerStage = 0;
  /// The programs that fit on a multiprocessor, with pipes and without.
  int64_t programs = 0, unpipedPrograms = 0;
  /// Registers of a thread. All start with `launched`, and the producer then gives some up.
  int64_t launched = 0, ofConsumer = 0, ofProducer = kLeastOfProducer, leastToLaunch = 0;
  bool delaysDot = false;
};

} // namespace

/// Why pipes would not pay; empty if they would.
static StringRef objectionTo(const Budget &budget, tt::FuncOp kernel,
                             const SpecializeOptions &options) {
  const Tuning &tuning = options.tuning;
  bool isChained = false, isAwaited = false, isDeep = false;
  for (scf::ForOp loop : dotLoopsOf(kernel))
    for (tt::DotOp dot : findOperations<tt::DotOp>(loop)) {
      isDeep |= dot.getA().getType().getDimSize(1) >= tuning.leastDepthToPipe;
      isAwaited |= !onlyAccumulates(dot);
      isChained |= llvm::any_of(backwardSliceOf({dot.getA()}), [&](Value source) {
        return source.getDefiningOp<tt::DotOp>() && loop->isAncestor(source.getDefiningOp());
      });
    }
  if (!isAwaited)
    return "Triton overlaps a loop that only accumulates as well";
  if (isChained)
    return budget.unpipedPrograms > tuning.mostPipedPrograms
               ? "its blocks are so small that programs overlap one another"
               : "";
  // With two programs, pipes are about as fast as more stages, unless those bring a fence.
  bool sparesFence = options.isPipelineFenced && options.stages < tuning.stages;
  if (budget.groups == 1 && budget.programs < (sparesFence ? 2 : tuning.mostPipedPrograms))
    return "too few programs would then fit";
  return isDeep || options.stages < 2 ? "" : "its iterations are too short";
}

/// Of neighbouring loops, the one with fewer masks is likely to run longer.
static SmallVector<scf::ForOp> mainLoopsOf(tw::WarpSpecializeOp partitions) {
  SmallVector<scf::ForOp> loops, chosen;
  SmallVector<size_t> sizes;
  partitions.getPartitions().front().walk([&](scf::ForOp loop) {
    if (!loop.getOps<tt::DotOp>().empty()) {
      loops.push_back(loop);
      sizes.push_back(findOperations(loop).size());
    }
  });
  for (auto [index, size] : llvm::enumerate(sizes))
    if ((index == 0 || size <= sizes[index - 1]) &&
        (index + 1 == sizes.size() || size <= sizes[index + 1]))
      chosen.push_back(loops[index]);
  return chosen;
}

static void remarkOnPartitions(const PipePlan &plan, const Budget &budget, Location location) {
  remarkOnSchedule(location, true)
      << "pipes: " << Architecture::kWarpGroup << " warps with " << budget.ofProducer
      << " registers copy operands for " << budget.groups * Architecture::kWarpGroup
      << " that compute, through " << budget.capacity << " slots; " << budget.programs
      << " such programs fit on a multiprocessor";
  for (PipePlan::Field field : plan.invariants)
    remarkOnSchedule(field.load.getLoc(), true) << "pipes: the producer copies this once";
  for (Block *body : plan.rings)
    for (const PipePlan::Transfer &transfer : plan.bodies.find(body)->second.transfers)
      for (PipePlan::Field field : transfer.fields)
        remarkOnSchedule(field.load.getLoc(), true) << "pipes: the producer copies this ahead";
}

/// Gives the reason if it leaves `kernel` as it is.
static StringRef derive(tt::FuncOp kernel, const SpecializeOptions &options) {
  OwningOpRef<ModuleOp> module = cast<ModuleOp>(kernel->getParentOp()->cloneWithoutRegions());
  module->getBodyRegion().emplaceBlock();
  tt::FuncOp copy = kernel.clone();
  module->push_back(copy);
  separateReturns(copy);
  if (failed(structureBranches(*module)))
    return "its branches are not nested";
  // A block of pointers that a loop carries would be in the producer's registers twice.
  if (failed(decouplePointers(copy)))
    return "its pointers are not understood";
  PipePlan plan;
  if (StringRef objection = plan.make(copy, options); !objection.empty())
    return objection;
  Budget budget(plan, options);
  if (budget.programs == 0)
    return "a producer would not fit beside these warps";
  if (StringRef objection = objectionTo(budget, copy, options);
      !objection.empty() && !options.force)
    return objection;

  remarkOnPartitions(plan, budget, dotLoopsOf(copy).front().getLoc());
  for (scf::ForOp loop : mainLoopsOf(partition(plan, budget.capacity, budget.ofProducer)))
    if (Location location = loop.getLoc(); budget.delaysDot && delayLastDot(loop))
      remarkOnSchedule(location, true) << "pipes: the last dot runs during the next iteration";
  kernel.getBody().takeBody(copy.getBody());
  Builder b(kernel);
  kernel->getParentOp()->setAttr("ttg.maxnreg", b.getI32IntegerAttr(budget.launched));
  kernel->getParentOp()->setAttr(kProducerAttr, b.getI32IntegerAttr(Architecture::kWarpGroup));
  return "";
}

void derivePipes(tt::FuncOp kernel, const SpecializeOptions &options) {
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  if (loops.empty() || !options.gpu.hasPipes)
    return;
  Location location = loops.front().getLoc();
  if (StringRef objection = derive(kernel, options); !objection.empty())
    remarkOnSchedule(location, false) << "pipes: none, since " << objection;
}

} // namespace tilewright::nvidia
