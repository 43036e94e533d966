#include "CPU/Fusion/FewTrips.h"

#include "Analysis/Bodies.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;

namespace tilewright {

/// Over all trips. Each load is compiled several times, for runs and for their ends.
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

void unrollFewTrips(func::FuncOp kernel) {
  kernel.walk([](scf::ForOp loop) {
    if (isWorthUnrolling(loop))
      (void)loopUnrollFull(loop);
  });
}

} // namespace tilewright
