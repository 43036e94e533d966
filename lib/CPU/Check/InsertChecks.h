#pragma once

#include "CPU/Check/Probes.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Makes each flattened kernel ask the checker (runtime/Check) before it touches memory. `checks`
/// is a set of `check::Checks`. The kernel gets a last parameter, the address of the checker.
mlir::LogicalResult insertChecks(mlir::ModuleOp module, uint32_t checks);

/// Reports a division of integers by zero where its result comes to matter.
///
/// Kernels divide in their masked-off lanes all the time, and nothing at the division says which
/// those are. So a shadow carries the code of the guilty lane along with the quotient, and is
/// tested at each live lane of an access and at each branch. `tl.where` drops it with the side that
/// it does not choose, and so does `&`, `|` or `*` with an operand that settles the result.
///
/// The accesses in `ignored` are not tested. Fails if the divisions have over 2^31 lanes in all.
mlir::LogicalResult checkQuotients(tt::FuncOp kernel, Probes &probes,
                                   const llvm::DenseSet<mlir::Operation *> &ignored);

} // namespace tilewright
