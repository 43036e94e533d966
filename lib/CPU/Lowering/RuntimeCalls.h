// What checks, pipes and assertions share: calls of the runtime, and the places in its messages.

#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// Calls the C function `name`, which is declared in the module on its first use. Gives its
/// result, or null if there is no `result` type.
mlir::Value callRuntime(Emitter &b, llvm::StringRef name, mlir::ValueRange arguments,
                        mlir::Type result = {});

/// "file:line".
std::string fileAndLine(mlir::FileLineColLoc line);

/// `message`, after "file:line: " if the `userLine` of `op` is known.
std::string atLineOf(mlir::Operation *op, const llvm::Twine &message);

} // namespace tilewright
