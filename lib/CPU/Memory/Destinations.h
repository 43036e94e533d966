#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Gives every operation on tensors a destination that it may overwrite, so that bufferization
/// needs no analysis and inserts no copy.
///
/// Each result gets an allocation of its own, and so does each tensor that a loop carries or a
/// branch gives. Where the old value is dead by then, the operation that computes the new one
/// writes straight into that allocation; elsewhere a copy does. A loop thus never yields one of its
/// own temporaries, which is what lets all of them have fixed places in the arena.
void assignDestinations(mlir::func::FuncOp kernel);

} // namespace tilewright
