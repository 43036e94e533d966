// Triton's pipeline leaves a `wgmma` running into the next iteration. In some cases it does so
// although the loop goes on to overwrite an operand, or to read the result. Such a `wgmma` is
// awaited at once.

#include "GPU/Target/TritonOps.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whether each slot of `operand`'s buffer is filled before `loop`. The loop then refills the slot
/// that it has just used. Triton allots a spare one only if nothing else uses the loaded block.
static bool hasNoSpareSlot(Value operand, scf::ForOp loop) {
  Operation *view = operand.getDefiningOp();
  while (view && view->getName().getStringRef().starts_with("ttg.memdesc_"))
    view = view->getOperand(0).getDefiningOp();
  int64_t slots = 0, filled = 0;
  if (!isNamed(view, "ttg.local_alloc") || loop->isAncestor(view))
    return false;
  for (Operation *slot : view->getUsers())
    filled += !loop->isAncestor(slot) && llvm::any_of(slot->getUsers(), [](Operation *user) {
      return isNamed(user, "ttg.async_copy_global_to_local");
    });
  StringRef sizes = cast<OpaqueType>(view->getResult(0).getType()).getTypeData().split('<').second;
  return !sizes.consumeInteger(10, slots) && filled >= slots;
}

/// Whether `op` is a select that Triton will yet move into a branch, as where a persistent matmul
/// resets its sums.
static bool joinsBranch(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  return select && llvm::any_of(select.getCondition().getUsers(), llvm::IsaPred<scf::IfOp>);
}

/// Whether something but a later `wgmma` may use the result of `mma` before a wait for all.
static bool isReadEarly(Operation *mma) {
  llvm::SetVector<Value> running(llvm::from_range, mma->getResults());
  for (size_t next = 0; next < running.size(); ++next)
    for (OpOperand &use : running[next].getUses()) {
      Operation *user = use.getOwner();
      unsigned number = use.getOperandNumber();
      if (isNamed(user, "ttng.warp_group_dot_wait")) {
        if (propertyOf(user, "pendings") > 0)
          running.insert(user->getResult(number));
      } else if (isa<scf::YieldOp>(user) && isa<scf::ForOp, scf::IfOp>(user->getParentOp())) {
        running.insert(user->getParentOp()->getResult(number));
        if (auto loop = dyn_cast<scf::ForOp>(user->getParentOp()))
          running.insert(loop.getRegionIterArg(number));
      } else if (joinsBranch(user)) {
        running.insert(user->getResult(0));
      } else if (!isAccumulatorOfWgmma(use)) {
        return true;
      }
    }
  return false;
}

bool leavesRegistersInUse(Operation *mma) {
  auto loop = isWgmma(mma) ? mma->getParentOfType<scf::ForOp>() : nullptr;
  if (!loop || propertyOf(mma, "isAsync") == 0)
    return false;
  auto isWait = [](Operation *op) { return isNamed(op, "ttng.warp_group_dot_wait"); };
  Value left = mma->getOperand(0);
  bool isLast = true;
  for (Operation *later = mma->getNextNode(); later; later = later->getNextNode())
    isLast &= !isWgmma(later);
  return isLast && isa<TensorType>(left.getType()) && !loop.isDefinedOutsideOfLoop(left) &&
         llvm::none_of(*mma->getBlock(), [&](Operation &op) {
           return isWait(&op) && propertyOf(&op, "pendings") == 0;
         });
}

void awaitProducts(ModuleOp module, bool registers) {
  for (Operation *mma : findOperations(module, isWgmma)) {
    auto loop = mma->getParentOfType<scf::ForOp>();
    auto isOverwritten = [&](Value operand) { return hasNoSpareSlot(operand, loop); };
    if (!loop || propertyOf(mma, "isAsync") == 0 ||
        !(llvm::any_of(mma->getOperands(), isOverwritten) || isReadEarly(mma) ||
          (registers && leavesRegistersInUse(mma))))
      continue;
    emitRemark(mma->getLoc(),
               "dot awaited: Triton would leave it running while its data is in use");
    setProperty(mma, "isAsync", BoolAttr::get(module.getContext(), false));
  }
}

} // namespace tilewright::nvidia
