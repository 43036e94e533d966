// The functions behind the passes of Passes.td, which other passes also call.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Replaces `i % c` and `i // c % 2` in the loops below `root` by loop state, or by masks, where
/// that is the same and cheaper. Returns whether it changed anything.
bool carryCursors(mlir::Operation *root);

/// Makes the `scf` operations and selects under `root` carry integers in place of block pointers
/// and of pointer tensors that change, as `PointerPlan` decides, and lists those slots of each loop
/// in its `PointerDescriptorBoundary`. Fails, changing nothing, only if such a list is malformed.
mlir::LogicalResult decouplePointers(mlir::Operation *root);

/// Rewrites arithmetic on tensors of shape 2x2x...x2 as arithmetic on one axis, and the exchange of
/// pairs, `x ^ xor_sum(x, axis)`, as a `tt.gather` from lane `i ^ stride`. Tensors must have no
/// layout. What it does not know stays as it is, between reshapes.
void flattenHypercubes(mlir::Operation *root);

/// Leaves each public `tt.func` of `module` as one block without calls, whose only control flow is
/// `scf.for`, `scf.while` and `scf.if`, and erases the other functions. Fails with a diagnostic on
/// recursion and on a call of a function that has no body.
mlir::LogicalResult flattenKernel(mlir::ModuleOp module);

/// Only turns the branches of each function into `scf`.
mlir::LogicalResult structureBranches(mlir::ModuleOp module);

/// Turns the markers of `tilewright.tle` into verified `tw` operations, in a flattened kernel that
/// starts with its buffers and pipes. Every access to shared memory then has a `viewOf`. Fails with
/// a diagnostic if the kernel breaks a rule, and does nothing to one without markers.
mlir::LogicalResult importPipes(mlir::ModuleOp module);

/// The reverse, which leaves a module that Triton can parse.
void exportPipes(mlir::ModuleOp module);

/// MLIR's verifier rejects a linalg operation with both tensors and memrefs. This converts its
/// inputs to the kind of its outputs, so it is for IR that is not yet verified. Fails with a
/// diagnostic on an operation that has both kinds of output.
mlir::LogicalResult normalizeMixedOperands(mlir::Operation *root);

} // namespace tilewright
