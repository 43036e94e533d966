#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Erases the operations below `root` that have no use and no effect. Unlike canonicalization it
/// changes nothing else, so copies and destinations stay as they were chosen.
void eraseUnusedOperations(mlir::Operation *root);

/// Changes the type of every value below `root`. The caller mends the operations that mind.
void retypeValues(mlir::Operation *root, llvm::function_ref<mlir::Type(mlir::Type)> convert);

} // namespace tilewright
