#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/ThreadCost.h"
#include "GPU/Specialize/Guards.h"
#include "GPU/Target/Instructions.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Finds the comparisons of which `mask` is the conjunction, with what each costs a thread there.
static void priceConjuncts(Value mask, double price, const ThreadCost &cost,
                           llvm::MapVector<Operation *, double> &prices, DenseSet<Value> &seen) {
  Operation *op = mask ? mask.getDefiningOp() : nullptr;
  if (!(isa_and_present<arith::CmpIOp>(op) || isConjunction(op)) || !seen.insert(mask).second)
    return;
  price += cost.runsOf(op) * instructionsFor(op);
  if (isa<arith::CmpIOp>(op)) {
    prices[op] += price;
    return;
  }
  for (Value operand : op->getOperands())
    priceConjuncts(operand, price / op->getNumOperands(), cost, prices, seen);
}

void guardMasks(Operation *kernel, ArrayRef<Operation *> accesses, double leastShare,
                const SpecializeOptions &options, GuardBuilder &guards, LaunchFacts &facts) {
  AxisInfo axes(kernel);
  ThreadCost cost = options.costOf(axes);
  llvm::MapVector<Operation *, double> prices;
  DenseSet<Value> seen;
  for (Operation *op : accesses)
    priceConjuncts(tt::maskOf(op), 0, cost, prices, seen);

  double total = cost.totalOf(kernel);
  for (auto [comparison, saving] : prices) {
    Value test = comparison->getResult(0);
    if (!isa<TensorType>(test.getType()) || (!options.force && saving < leastShare * total) ||
        llvm::any_of(backwardSliceOf(test), [&](Value source) { return options.isOpaque(source); }))
      continue;
    facts.gains[test] = {test.getLoc(), CostChange{total, total - saving}};
    guards.learn(guards.boundsOf(test), [test, &facts](unsigned answer) {
      if (answer == 0)
        return;
      facts.known.trueComparisons.insert(test);
      facts.wanted.trueComparisons.insert(test);
    });
  }
}

} // namespace tilewright::nvidia
