#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// Asks for the `bytes` that begin `distance` after `pointer`, which is an LLVM pointer.
void prefetchLines(Emitter &b, mlir::Value pointer, mlir::Value distance, int64_t bytes);
/// The same, and the last byte, which is in a line of its own unless the row is aligned.
void prefetchRow(Emitter &b, mlir::Value pointer, mlir::Value distance, int64_t bytes);

} // namespace tilewright
