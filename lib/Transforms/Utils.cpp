#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

bool tilewright::containsOperation(Operation *root, function_ref<bool(Operation *)> test) {
  return root->walk([&](Operation *op) { return WalkResult(failure(test(op))); }).wasInterrupted();
}

void tilewright::replaceOperation(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

void tilewright::eraseUnusedOperations(Operation *root) {
  for (Region &region : llvm::reverse(root->getRegions()))
    for (Block &block : llvm::reverse(region))
      eraseUnusedOperations(block);
}

void tilewright::eraseUnusedOperations(Block &block) {
  // Users go before what they use. `Block::walk` would not reverse the block's own operations.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    eraseUnusedOperations(&op);
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

void tilewright::retypeValues(Operation *root, function_ref<Type(Type)> convert) {
  root->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      argument.setType(convert(argument.getType()));
    for (Operation &op : *block)
      for (Value result : op.getResults())
        result.setType(convert(result.getType()));
  });
}

SmallVector<Value> tilewright::cloneBlock(OpBuilder &builder, Block &block, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(block.getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}
