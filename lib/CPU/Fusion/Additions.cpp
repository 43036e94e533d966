#include "CPU/Fusion/Additions.h"

#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

LLVM::AtomicRMWOp soleAddition(linalg::GenericOp op) {
  auto steps = findOperations(op, [&](Operation *inner) {
    return inner != op && !isa<arith::ConstantOp, scf::IfOp, scf::YieldOp, linalg::YieldOp>(inner);
  });
  if (steps.size() != 2 || !isa<LLVM::IntToPtrOp>(steps[0]) || !op->use_empty() ||
      !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) { return map.isIdentity(); }))
    return {};
  auto update = dyn_cast<LLVM::AtomicRMWOp>(steps[1]);
  return update && update.getBinOp() == LLVM::AtomicBinOp::fadd ? update : LLVM::AtomicRMWOp();
}

Value addressUpdatedBy(LLVM::AtomicRMWOp update) {
  return update.getPtr().getDefiningOp()->getOperand(0);
}

Addition additionOf(Emitter &b, linalg::GenericOp op, LLVM::AtomicRMWOp update) {
  auto branch = dyn_cast<scf::IfOp>(update->getParentOp());
  return {addressUpdatedBy(update), update.getVal(),
          branch && op->isProperAncestor(branch) ? branch.getCondition() : b.boolean(true)};
}

} // namespace tilewright
