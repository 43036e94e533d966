#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// Calls the C function `name`, which is declared in the module on its first use. Gives its
/// result, or null if there is no `result` type.
mlir::Value callRuntime(Emitter &b, llvm::StringRef name, mlir::ValueRange arguments,
                        mlir::Type result = {});

} // namespace tilewright
