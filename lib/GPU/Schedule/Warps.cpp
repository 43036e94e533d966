// Four warps on a block of 32 x 32 have eight results a thread. They spend their time on addresses
// and on waiting for one another. If there are programs enough to fill the GPU, one warp is faster.

#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Schedule.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whether the kernel gives the same bits with any number of warps, as it must if that number
/// depends on the size of a batch.
static bool isIndifferentToWarps(Operation *kernel) {
  return hasIndependentPrograms(kernel) && mayChangeLayouts(kernel) &&
         !containsOperation(kernel, [](Operation *op) {
           return isa<tt::ReduceOp, tt::ScanOp>(op) || contractsByLayout(op) ||
                  addsBroadcastProduct(op);
         });
}

void guardWarps(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards) {
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  int64_t results = 0;
  for (tt::DotOp dot : findOperations<tt::DotOp>(kernel))
    results = std::max(results, dot.getType().getNumElements());
  int64_t warps = std::max<int64_t>(1, results / 32 / options.tuning.resultsPerThread);
  if (loops.size() != 1 || warps * 4 > options.warps || !isIndifferentToWarps(kernel))
    return;
  SpecializeOptions fewer = options;
  fewer.warps = warps;
  Footprint footprint(loops.front(), fewer);
  int64_t programs = llvm::divideCeilSigned(options.tuning.leastWarpsToFill, warps);
  if (Footprint(loops.front(), options).readsInPlace ||
      footprint.occupancy(options.stages) < programs)
    return;
  GuardBuilder::Term enough =
      guards.make(Step::Multiply, guards.multiprocessors(), guards.constant(programs));
  guards.ask(options.force ? guards.constant(1) : guards.atMost(enough, guards.programs()),
             [=, location = loops.front().getLoc()](unsigned answer) {
               if (!answer)
                 return void(remarkOnSchedule(location, false)
                             << "warps: no fewer in this launch, which has few programs");
               remarkOnSchedule(location, true) << "warps: for launches of many programs, " << warps
                                                << " in place of " << options.warps;
               Builder b(kernel);
               kernel->setAttr(kWidenedAttr, b.getUnitAttr());
               kernel->getParentOp()->setAttr(kWarpsAttr, b.getI32IntegerAttr(warps));
             });
}

} // namespace tilewright::nvidia
