// What `tilewright tune` needs from the compiler. It times *candidates*: a kernel with other warps
// or stages than its author chose, or with arguments as constants. Comparing results is not enough
// to make that safe, since a misaligned access ends the process and a race may not show.

#pragma once

#include "Dialect/TT/Ops.h"

#include "llvm/Support/JSON.h"

namespace tilewright::nvidia {

/// Fails, with an error that gives the reason, unless the kernel stays right in any layout and with
/// any number of stages. It is then marked, so that its accesses are kept in order.
mlir::LogicalResult checkCandidate(tt::FuncOp kernel);

/// An object with these keys:
///
///   obstacle  why the kernel must not be run several times on copies of its memory; or ""
///   written   the numbers of the arguments through which it writes
///   indices   those of the integer arguments on which addresses, masks and loops depend
///   sums      whether it adds floats in an order that a layout may change
///   loops     whether it has a loop around `dot`
///   branches  whether what it loads decides how often some of it runs
///   report    the number of slots in its probe's report
///   lanes     the elements of its largest block
///   registers the lowest limit on them that ptxas is sure to accept
llvm::json::Object describeForTuning(tt::FuncOp kernel);

} // namespace tilewright::nvidia
