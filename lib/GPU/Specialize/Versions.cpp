#include "GPU/Specialize/Versions.h"

#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace tilewright::nvidia {

Block *blockToVersion(ArrayRef<Operation *> ops) {
  Block *found = nullptr;
  for (Block *block = ops.front()->getBlock();; block = block->getParentOp()->getBlock()) {
    bool holdsAll =
        llvm::all_of(ops, [&](Operation *op) { return block->findAncestorOpInBlock(*op); });
    bool isKernelLevel = isa<tt::FuncOp>(block->getParentOp());
    if (!isKernelLevel && !isa<scf::IfOp>(block->getParentOp()))
      found = nullptr;
    else if (holdsAll && !found)
      found = block;
    if (isKernelLevel)
      break;
  }
  if (!found)
    return nullptr;
  // A block that branches may be part of a loop, and its values may be used further on.
  return found->getNumSuccessors() == 0 ? found : nullptr;
}

Block *addVersion(Operation *first, Value condition,
                  function_ref<void(OpBuilder &, IRMapping &)> substitute) {
  Block *block = first->getBlock();
  Operation *terminator = block->getTerminator();
  OpBuilder builder(first);
  auto branch =
      scf::IfOp::create(builder, condition.getLoc(), terminator->getOperandTypes(), condition,
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  Block *fast = branch.thenBlock(), *general = branch.elseBlock();
  general->getOperations().splice(general->end(), block->getOperations(), first->getIterator(),
                                  terminator->getIterator());
  builder.setInsertionPointToEnd(general);
  scf::YieldOp::create(builder, terminator->getLoc(), terminator->getOperands());
  terminator->setOperands(branch.getResults());

  builder.setInsertionPointToEnd(fast);
  IRMapping copies;
  substitute(builder, copies);
  DominanceInfo dominance;
  branch->getParentOfType<tt::FuncOp>()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == branch)
      return WalkResult::interrupt();
    auto isCopied = [&](Value value) { return copies.contains(value); };
    if (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
        !op->hasTrait<OpTrait::IsTerminator>() && llvm::any_of(op->getOperands(), isCopied) &&
        llvm::none_of(op->getResults(), isCopied) && dominance.properlyDominates(op, branch))
      builder.clone(*op, copies);
    return WalkResult::advance();
  });
  for (Operation &op : *general)
    builder.clone(op, copies);
  return fast;
}

} // namespace tilewright::nvidia
