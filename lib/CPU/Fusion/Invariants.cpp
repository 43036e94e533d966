#include "Analysis/Origins.h"
#include "CPU/Fusion/Transforms.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright {

void forwardInvariants(func::FuncOp kernel) {
  // The walk visits inner operations first, so the outer ones see what those pass on unchanged.
  kernel.walk([](RegionBranchOpInterface op) {
    auto throughOp = [&](Value value) {
      std::optional<Join> join = Join::of(value);
      return join && join->op == op ? forwardedFrom(value) : SmallVector<Value>();
    };
    for (Value value : valuesDefinedBy(op)) {
      if (isa<ShapedType>(value.getType()) && isa<LoopLikeOpInterface>(*op))
        continue;
      SmallVector<Value> origins = originsOf(value, throughOp);
      if (origins.size() == 1 && origins[0] != value &&
          !op->isAncestor(origins[0].getParentBlock()->getParentOp()))
        value.replaceAllUsesWith(origins[0]);
    }
  });
}

} // namespace tilewright
