#include "Analysis/Bodies.h"
#include "CPU/Fusion/Plan.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/GenericFuser.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

/// Builds the generic for a loop of the plan. It has the root's results, then one for each guest.
static linalg::GenericOp buildLoop(const FusionPlan &plan, const FusionPlan::Loop &loop) {
  linalg::GenericOp root = loop.root;
  SmallVector<int64_t> extents = root.getStaticLoopRanges();
  if (loop.rowsPerStep > 1)
    extents[reductionAxis(root)] /= loop.rowsPerStep;
  auto isInlined = [&](linalg::GenericOp producer) {
    return plan.inlined.contains(producer) || llvm::is_contained(loop.guests, producer);
  };
  GenericFuser fuser(root, extents, isInlined, /*throughExtracts=*/true);

  SmallVector<Value> yielded;
  for (OpOperand &init : root.getDpsInitsMutable())
    yielded.push_back(fuser.addOutput({init.get(), root.getMatchingIndexingMap(&init)}));
  for (int64_t row = 0; row < loop.rowsPerStep; ++row) {
    GenericFuser::Position at = fuser.lane;
    if (loop.rowsPerStep > 1) {
      Value &index = at[reductionAxis(root)];
      index = fuser.b.add(fuser.b.mul(index, loop.rowsPerStep), row);
    }
    IRMapping totals;
    totals.map(root.getRegionOutputArgs(), yielded);
    yielded = fuser.inlineBody(root, at, totals);
  }
  for (linalg::GenericOp guest : loop.guests) {
    fuser.addOutput(guest.getOutputs()[0]);
    yielded.push_back(fuser.elementOf(guest.getResult(0), fuser.lane));
  }
  return fuser.finish(yielded);
}

void fuseGenerics(func::FuncOp kernel, const Target &target) {
  int64_t loads = 0;
  kernel.walk([&](linalg::GenericOp op) {
    for (tw::ReadOp read : op.getOps<tw::ReadOp>())
      read->setAttr(tw::kLoadId, Builder(op).getI64IntegerAttr(loads++));
  });
  FusionPlan plan = FusionPlan::make(kernel, target.tuning);
  // Users come first in the plan, so each loop is built while its producers are still the old ones.
  for (const FusionPlan::Loop &loop : plan.loops) {
    ValueRange results = buildLoop(plan, loop).getResults();
    for (linalg::GenericOp guest : llvm::reverse(loop.guests)) {
      guest.getResult(0).replaceAllUsesWith(results.back());
      results = results.drop_back();
    }
    replaceOperation(loop.root, results);
  }
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
