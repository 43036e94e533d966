#include "CPU/Fusion/Transforms.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

static void forward(scf::ForOp loop) {
  for (auto [init, carried, next, result] :
       llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(),
                       loop.getResults()))
    if (!isa<ShapedType>(init.getType()) && (next == carried || next == init)) {
      carried.replaceAllUsesWith(init);
      result.replaceAllUsesWith(init);
    }
}

static void forward(scf::WhileOp loop) {
  for (auto [passed, carried, result] : llvm::zip_equal(
           loop.getConditionOp().getArgs(), loop.getAfterArguments(), loop.getResults())) {
    auto tested = dyn_cast<BlockArgument>(passed);
    if (!tested || tested.getOwner() != loop.getBeforeBody() || isa<ShapedType>(passed.getType()) ||
        loop.getYieldOp().getOperand(tested.getArgNumber()) != carried)
      continue;
    Value init = loop.getInits()[tested.getArgNumber()];
    for (Value copy : {Value(tested), Value(carried), Value(result)})
      copy.replaceAllUsesWith(init);
  }
}

static void forward(scf::IfOp branch) {
  for (OpResult result : branch.getResults())
    if (Value same = branch.thenYield().getOperand(result.getResultNumber());
        same == branch.elseYield().getOperand(result.getResultNumber()))
      result.replaceAllUsesWith(same);
}

void forwardInvariants(func::FuncOp kernel) {
  // Inner operations first: what they pass on unchanged, the outer ones then do too.
  kernel.walk([](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      forward(loop);
    else if (auto whileOp = dyn_cast<scf::WhileOp>(op))
      forward(whileOp);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      forward(branch);
  });
}

} // namespace tilewright
