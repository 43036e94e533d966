// Pipes on a GPU: one step before Triton's layout passes, and one after.

#pragma once

#include "Dialect/TT/Ops.h"

namespace tilewright::nvidia {

/// On the output of `importPipes`, turns each access to shared memory into a `tw` load, store or
/// copy, which Triton's layout passes leave in its place. Fails with a diagnostic on atomics.
mlir::LogicalResult selectAccesses(tt::FuncOp kernel);

/// Lowers all `tw` operations of a kernel that has its layouts, to mbarriers, TMA and `wgmma`s that
/// read slots in place. Fails with a diagnostic if its warps or registers do not fit the GPU.
/// The result is for Triton 3.`triton`.
mlir::LogicalResult lowerPipes(tt::FuncOp kernel, unsigned triton);

} // namespace tilewright::nvidia
