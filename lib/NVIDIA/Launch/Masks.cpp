#include "Dialect/TT/Ops.h"
#include "NVIDIA/Index/ThreadCost.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Launch/Topics.h"
#include "NVIDIA/Values.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The share of the estimated time that dropping one comparison must save.
constexpr double kLeastSaving = 0.015;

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

void askAboutMasks(Operation *kernel, const IndexOptions &options, Survey &survey,
                   Findings &findings) {
  AxisInfo axes(kernel);
  ThreadCost cost(axes, options.warps);
  llvm::MapVector<Operation *, double> prices;
  DenseSet<Value> seen;
  kernel->walk([&](Operation *op) { priceConjuncts(tt::maskOf(op), 0, cost, prices, seen); });

  double total = cost.totalOf(kernel);
  for (auto [comparison, saving] : prices) {
    Value test = comparison->getResult(0);
    if (!isa<TensorType>(test.getType()) || (!options.force && saving < kLeastSaving * total) ||
        llvm::any_of(sourcesOf(test), [&](Value source) { return options.isOpaque(source); }))
      continue;
    findings.gains[test] = {test.getLoc(), costText(total, saving)};
    survey.learn(survey.boundsOf(test), [test, &findings](unsigned answer) {
      if (answer == 0)
        return;
      findings.known.trueComparisons.insert(test);
      findings.wanted.trueComparisons.insert(test);
    });
  }
}

} // namespace tilewright::nvidia
