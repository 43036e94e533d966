#pragma once

#include "CPU/Memory/Scratch.h"
#include "Dialect/TW/PipeOps.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Lowers the output of `importPipes` to `tt` operations on scratch memory, with run-time checks.
/// Does nothing to a kernel without buffers, pipes and partitions.
mlir::LogicalResult lowerPipesToCoroutines(mlir::ModuleOp module);

/// Suspends the partition that `b` inserts into until `isReady` builds a true value.
void suspendUntil(Emitter &b, llvm::function_ref<mlir::Value()> isReady);

/// Replaces `op` by a loop that runs its partitions in turns, until each has ended or is stuck.
void runRoundRobin(tw::WarpSpecializeOp op, Scratch &scratch);

} // namespace tilewright
