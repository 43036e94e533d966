#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace tilewright::nvidia {

/// The innermost block that holds all of `ops`, runs at most once, and can be versioned; or null.
mlir::Block *blockToVersion(llvm::ArrayRef<mlir::Operation *> ops);

/// Turns the operations from `first` to its terminator into `if condition { copy } else { original
/// }`. `substitute` starts the copy, and maps values from before `first` to equal ones of which
/// more is known. Pure operations that depend on those are copied too, wherever they stand. Returns
/// the block of the copy.
mlir::Block *addVersion(mlir::Operation *first, mlir::Value condition,
                        llvm::function_ref<void(mlir::OpBuilder &, mlir::IRMapping &)> substitute);

} // namespace tilewright::nvidia
