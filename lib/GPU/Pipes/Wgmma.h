// Triton has made each `tl.dot` a `wgmma` that runs to its end, on copies of what was loaded.

#pragma once

#include "GPU/Pipes/Barriers.h"
#include "GPU/Pipes/BufferUses.h"

namespace tilewright::nvidia {

/// The blocks that each `wgmma` reads where they lie.
using InPlaceReads = llvm::MapVector<mlir::Operation *, llvm::SmallVector<LoadedBlock, 2>>;

/// Lets each `wgmma` read a slot in place of its copy, if the slot cannot have changed since.
InPlaceReads readInPlace(mlir::Operation *kernel, const Buffers &buffers);

/// Lets those `wgmma`s run on until their result is needed or their slots are handed back. In a
/// loop that only accumulates, they run on through the next iteration's wait.
void overlapMmas(const InPlaceReads &reads, const Pipes &pipes);

} // namespace tilewright::nvidia
