// Paged attention finds a key's place in its page as `(32 * j + arange(32)) % 16`. That is the same
// in each iteration, and so are the 64-bit products that it enters. But LLVM must allow for a
// negative sum, and computes them all again.

#include "Analysis/Interval.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Schedule/Schedule.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

void dropSigns(tt::FuncOp kernel, const SpecializeOptions &) {
  IntervalAnalysis ranges;
  auto isNatural = [&](Operation *op) {
    constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
    return isa<arith::DivSIOp, arith::RemSIOp>(op) && isa<TensorType>(op->getResult(0).getType()) &&
           ranges.isWithin(op->getOperand(0), 0, kHighest) &&
           ranges.isWithin(op->getOperand(1), 1, kHighest);
  };
  SmallVector<Operation *> divisions;
  for (scf::ForOp loop : dotLoopsOf(kernel))
    divisions.append(findOperations(loop, isNatural));
  if (divisions.empty() || holdsFoldableSelect(kernel))
    return;
  remarkOnSchedule(divisions.front()->getLoc(), true) << "signs: no dividend here is negative";
  llvm::for_each(divisions, makeUnsigned);
}

} // namespace tilewright::nvidia
