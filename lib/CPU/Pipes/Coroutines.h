#pragma once

#include "CPU/Memory/Scratch.h"
#include "Dialect/TW/PipeOps.h"

namespace tilewright {

/// Suspends the partition that `b` inserts into until `isReady` builds a true value.
void suspendUntil(Emitter &b, llvm::function_ref<mlir::Value()> isReady);

/// Replaces `op` by a loop that runs its partitions in turns, until each has ended or is stuck.
void runInTurns(tw::WarpSpecializeOp op, Scratch &scratch);

} // namespace tilewright
