#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Leaves each public `tt.func` of `module` as one block without calls, whose only control flow is
/// `scf.for`, `scf.while` and `scf.if`, and erases the other functions. Fails with a diagnostic on
/// recursion and on a call of a function that has no body.
mlir::LogicalResult flattenKernel(mlir::ModuleOp module);

/// Only turns the branches of each function into `scf`.
mlir::LogicalResult structureBranches(mlir::ModuleOp module);

} // namespace tilewright
