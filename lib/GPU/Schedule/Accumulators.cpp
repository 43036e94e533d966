// Triton lets a loop end with a `wgmma` still running, and waits after it. If the loop does not
// run, LLVM may write the accumulator's first value just before that wait. ptxas takes this for a
// write into a running `wgmma`, and then waits after each one in the whole kernel. That happens
// where a second loop goes on with the sum, as after a split.

#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool entersAnotherLoop(Value sum) {
  return llvm::any_of(sum.getUses(), [](OpOperand &use) {
    Operation *wait = use.getOwner();
    return isNamed(wait, "ttng.warp_group_dot_wait") &&
           use.getOperandNumber() < wait->getNumResults() &&
           llvm::any_of(wait->getResult(use.getOperandNumber()).getUsers(),
                        llvm::IsaPred<scf::ForOp>);
  });
}

void pinAccumulators(tt::FuncOp kernel, const SpecializeOptions &) {
  int64_t number = 0;
  for (auto loop : findOperations<scf::ForOp>(kernel))
    for (auto [first, next, sum] :
         llvm::zip_equal(loop.getInitArgsMutable(), loop.getYieldedValues(), loop.getResults())) {
      int64_t count = elementsPerThread(sum);
      if (!isWgmma(next.getDefiningOp()) || !matchPattern(first.get(), m_Constant()) ||
          count == 0 || elementBits(sum.getType()) != 32 || !entersAnotherLoop(sum))
        continue;
      // Equal texts would be merged, and each sum needs registers of its own.
      std::string moves = llvm::formatv("/* sum {0} */", number++);
      for (int64_t lane = 0; lane < count; ++lane)
        moves += llvm::formatv(" mov.b32 ${0}, ${1};", lane, count + lane);
      Emitter b(loop);
      first.set(mapWithPtx(b, moves, first.get(), count));
    }
}

} // namespace tilewright::nvidia
