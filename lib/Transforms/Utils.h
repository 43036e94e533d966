#pragma once

#include "mlir/IR/Builders.h"

namespace tilewright {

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
