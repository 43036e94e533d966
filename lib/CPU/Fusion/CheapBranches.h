#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Replaces each `scf.if` that only does a little arithmetic on blocks by both of its sides and a
/// select. Nothing fuses across a branch, and storing its blocks costs more than that arithmetic.
void selectBetweenCheapBranches(mlir::func::FuncOp kernel);

} // namespace tilewright
