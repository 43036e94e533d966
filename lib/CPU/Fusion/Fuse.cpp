#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Fusion/Plan.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Divisions.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/GenericFuser.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

/// Whether `op` computes from indices alone, and divides by a factor of `rows`. Packed weights find
/// their word and their shift so. In a step of that many rows the quotients are equal and the
/// remainders constant, which a table of them would hide.
static bool dividesStep(linalg::GenericOp op, int64_t rows) {
  auto divides = [&](Operation *inner) {
    APInt divisor;
    return isDivision(inner) && matchPattern(inner->getOperand(1), m_ConstantInt(&divisor)) &&
           divisor.sgt(1) && rows % divisor.getSExtValue() == 0;
  };
  auto sourcesOf = [](Value tensor) { return sourceTensors(elementwiseProducer(tensor)); };
  return isComputedFromIndices(op.getResult(0)) &&
         llvm::any_of(coneOf(op.getResult(0), sourcesOf), [&](Value tensor) {
           return containsOperation(tensor.getDefiningOp(), divides);
         });
}

/// Builds the generic for a loop of the plan. It has the root's results, then one for each guest.
static linalg::GenericOp buildLoop(const FusionPlan &plan, const FusionPlan::Loop &loop) {
  linalg::GenericOp root = loop.root;
  SmallVector<int64_t> extents = root.getStaticLoopRanges();
  if (loop.rowsPerStep > 1)
    extents[reductionAxis(root)] /= loop.rowsPerStep;
  Value currentRow;
  auto isInlined = [&](linalg::GenericOp producer, const GenericFuser::Position &at) {
    auto isFlat = [&](Value index) { return index == currentRow || matchPattern(index, m_Zero()); };
    return plan.inlined.contains(producer) || llvm::is_contained(loop.guests, producer) ||
           (currentRow && llvm::all_of(at, isFlat) && dividesStep(producer, loop.rowsPerStep));
  };
  GenericFuser fuser(root, extents, isInlined, /*throughExtracts=*/true);

  SmallVector<Value> yielded;
  for (OpOperand &init : root.getDpsInitsMutable())
    yielded.push_back(fuser.addOutput({init.get(), root.getMatchingIndexingMap(&init)}));
  for (int64_t row = 0; row < loop.rowsPerStep; ++row) {
    GenericFuser::Position at = fuser.lane;
    if (loop.rowsPerStep > 1) {
      Value &index = at[reductionAxis(root)];
      currentRow = index = fuser.b.add(fuser.b.mul(index, loop.rowsPerStep), row);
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
