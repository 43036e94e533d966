#include "Analysis/Bodies.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Emitter.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

/// These limit all trips together. The vectorizer compiles each load several times.
static constexpr int64_t kMostUnrolledLoads = 9, kMostUnrolledCost = 400;

static bool isWorthUnrolling(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  if (!trips || trips->isZero() || trips->ugt(kMostUnrolledLoads) || mayWriteMemory(loop) ||
      llvm::none_of(loop.getResultTypes(), llvm::IsaPred<TensorType>))
    return false;
  int64_t loads = 0, cost = 0;
  for (Operation &op : *loop.getBody()) {
    if (op.getNumRegions() == 0)
      continue;
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || !isElementwise(generic))
      return false;
    loads += firstInBody<tw::ReadOp>(generic) ? 1 : 0;
    cost += laneCost(generic);
  }
  return loads * trips->getSExtValue() <= kMostUnrolledLoads &&
         cost * trips->getSExtValue() <= kMostUnrolledCost;
}

/// MLIR's own unrolling multiplies the step by the trips, which may overflow the counter.
static void unroll(scf::ForOp loop) {
  Emitter b(loop);
  SmallVector<Value> state = loop.getInitArgs();
  Value counter = loop.getLowerBound();
  for (uint64_t left = loop.getStaticTripCount()->getZExtValue(); left > 0; --left) {
    state.insert(state.begin(), counter);
    state = cloneBlock(b, *loop.getBody(), state);
    counter = b.add(counter, loop.getStep());
  }
  replaceOperation(loop, state);
}

void unrollShortLoops(func::FuncOp kernel) {
  kernel.walk([](scf::ForOp loop) {
    if (isWorthUnrolling(loop))
      unroll(loop);
  });
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
