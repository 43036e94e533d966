#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Rebuilds the kernel's generics as the loops of its `FusionPlan`. A loop that both loads and
/// stores is right only after `protectSnapshots`.
void fuseGenerics(mlir::func::FuncOp kernel);

} // namespace tilewright
