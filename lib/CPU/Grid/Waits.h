// Loops in which one program waits for another.
//
//   while i >= 0:                                  observe i
//       ready = tl.atomic_add(flags + i, 0)        observe ready
//       i -= ready
//       spins += 1                                 spin
//                                                  advance
//
// The carried values and the reads that the condition depends on control the loop: here `i` and
// `ready`, but not `spins`. An iteration that has the same controlling values as an earlier one has
// made no progress, and only another program can end such a cycle. The runtime observes these
// values, and so can tell a program that waits from one that works: see runtime/Scheduler.h.

#pragma once

#include "Dialect/TT/Ops.h"

namespace tilewright {

/// Whether `op` reads past a GPU's first cache: an atomic, or a load that is volatile, .cv or .cg.
bool readsAfresh(mlir::Operation *op);

/// Whether `op` is `tl.debug_barrier`, as any Triton spells it.
bool isThreadBarrier(mlir::Operation *op);

/// See `--tw-mark-waits`. A kernel without a waiting loop stays as it is.
void markWaits(tt::FuncOp kernel);

/// Does what `--tw-insert-fences` does for a target that `reordersAccesses`.
void insertFences(tt::FuncOp kernel);

} // namespace tilewright
