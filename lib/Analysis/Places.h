// Where an operation stands in the user's source.

#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// The line of `location` and then those of its callers. It starts outside Triton's own functions,
/// unless there is nothing else: the place of `tl.sum` is where it is called.
llvm::SmallVector<mlir::FileLineColLoc> userLines(mlir::Location location);

/// The first of those, or null.
mlir::FileLineColLoc userLine(mlir::Location location);

/// "file:line".
std::string fileAndLine(mlir::FileLineColLoc line);

/// `message`, after "file:line: " if the `userLine` of `op` is known.
std::string atLineOf(mlir::Operation *op, const llvm::Twine &message);

} // namespace tilewright
