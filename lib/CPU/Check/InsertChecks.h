#pragma once

#include "CPU/Check/Probes.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Makes each flattened kernel ask the checker (runtime/Check) before it touches memory. `checks`
/// is a set of `check::Checks`. The kernel gets a last parameter, the address of the checker.
mlir::LogicalResult insertChecks(mlir::ModuleOp module, uint32_t checks);

/// Reports an undefined value where it comes to matter. As `checks` says, such are the results of a
/// division by zero, of a `tl.gather` out of range, and of a masked lane that has no `other`.
///
/// Kernels make those in their masked-off lanes all the time, and nothing at the source says which
/// those are. So a shadow carries the code of the guilty lane along with the value, and is tested
/// at each live lane of an access and at each branch. `tl.where` drops it with the side that it
/// does not choose, and so does `&`, `|` or `*` with an operand that settles the result.
///
/// The accesses in `ignored` are not tested. Fails if the sources have over 2^31 lanes in all.
mlir::LogicalResult checkUndefined(tt::FuncOp kernel, Probes &probes, uint32_t checks,
                                   const llvm::DenseSet<mlir::Operation *> &ignored);

/// Tests `tl.assume`, `tl.multiple_of` and their kin.
void checkClaims(tt::FuncOp kernel, Probes &probes, uint32_t checks);

/// Asserts the alignment that a GPU needs of tensor descriptors. It must come before Triton turns
/// those into pointers.
void checkDescriptors(mlir::ModuleOp module);

} // namespace tilewright
