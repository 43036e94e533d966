// A pipelined loop computes its addresses for iterations beyond its end, with all effects masked
// off. Triton masks a branch by making its condition false, so the `else` side runs instead.

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool hasEffectInElse(scf::IfOp branch) {
  return branch.getNumResults() > 0 &&
         llvm::any_of(*branch.elseBlock(), [](Operation &op) { return !isMemoryEffectFree(&op); });
}

void unpipelineBranches(ModuleOp module) {
  for (scf::IfOp branch :
       llvm::filter_to_vector(findOperations<scf::IfOp>(module), hasEffectInElse)) {
    auto loop = dyn_cast<scf::ForOp>(branch->getParentOp());
    if (!loop)
      continue;
    SmallVector<Value> addresses;
    for (tt::LoadOp load : loop.getOps<tt::LoadOp>())
      llvm::append_range(addresses, load->getOperands());
    DenseSet<Value> early = backwardSliceOf(addresses);
    if (llvm::none_of(branch.getResults(), [&](Value result) { return early.contains(result); }))
      continue;
    emitRemark(branch.getLoc(), "stages: one, since more would run this `else` beyond the loop");
    loop->setAttr("tt.num_stages", Builder(loop).getI32IntegerAttr(1));
  }
}

} // namespace tilewright::nvidia
