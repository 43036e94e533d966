#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// An atomic addition of floats is a compare-and-swap, which costs about the same for any width.
/// So where the old values are not used, neighbouring lanes share one if they are live, adjacent
/// and aligned. Takes generics whose operands are still read lane for lane.
void groupAtomicAdditions(mlir::func::FuncOp kernel, const Target &target);

/// Whether `op` is such a compare-and-swap of several lanes.
bool isSharedSwap(mlir::Operation *op);

} // namespace tilewright
