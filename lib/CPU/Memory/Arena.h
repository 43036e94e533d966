#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Refuses a nest of loops that would take too long to bufferize: MLIR's time doubles with each
/// loop that carries tensors.
mlir::LogicalResult checkLoopDepth(mlir::func::FuncOp kernel);

/// Turns the kernel's tensors into views of one new, last argument: a `memref` of bytes that is
/// the thread's scratch memory. Buffers that are never live together share their place.
///
/// Every operation writes to its destination, so `assignDestinations` must have run. Fails if
/// the buffers exceed the limit on scratch memory.
mlir::LogicalResult bufferizeIntoArena(mlir::func::FuncOp kernel);

} // namespace tilewright
