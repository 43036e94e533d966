#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Turns the kernel's tensors into views of one new, last argument: a `memref` of bytes that is
/// the thread's scratch memory. Buffers that are never live together share their place.
///
/// Every operation writes to its destination, so `assignDestinations` must have run.
mlir::LogicalResult bufferizeIntoArena(mlir::func::FuncOp kernel);

} // namespace tilewright
