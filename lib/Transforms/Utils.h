#pragma once

#include "mlir/IR/Builders.h"

namespace tilewright {

/// `root` and the operations below it that are an `OpT` and pass `test`, the inner ones first.
template <typename OpT = mlir::Operation *>
llvm::SmallVector<OpT> findOperations(mlir::Operation *root,
                                      llvm::function_ref<bool(mlir::Operation *)> test = nullptr) {
  llvm::SmallVector<OpT> found;
  root->walk([&](OpT op) {
    if (!test || test(op))
      found.push_back(op);
  });
  return found;
}

/// Whether `root`, or any operation below it, passes `test`.
bool containsOperation(mlir::Operation *root, llvm::function_ref<bool(mlir::Operation *)> test);

/// Gives `values` to the users of `op`, and erases it.
void replaceOperation(mlir::Operation *op, mlir::ValueRange values);

/// Erases the operations below `root` that have no use and no effect. Unlike canonicalization it
/// changes nothing else, so copies and destinations stay as they were chosen.
void eraseUnusedOperations(mlir::Operation *root);
void eraseUnusedOperations(mlir::Block &block);

/// Changes the type of every value below `root`. The caller mends the operations that mind.
void retypeValues(mlir::Operation *root, llvm::function_ref<mlir::Type(mlir::Type)> convert);

/// Copies the operations of `block`, with `arguments` for its own, and gives what it yields.
llvm::SmallVector<mlir::Value> cloneBlock(mlir::OpBuilder &builder, mlir::Block &block,
                                          mlir::ValueRange arguments);

} // namespace tilewright
