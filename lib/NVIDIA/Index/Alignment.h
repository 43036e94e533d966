// Triton knows of an integer argument only whether 16 divides it. With a row of 4100 halves it
// loads them one by one, and cannot copy them asynchronously, though each row starts on 8 bytes.
//
// Telling it more is not always harmless. The last three functions find the ways in which a kernel
// that is right with narrow accesses can go wrong with wide ones.

#pragma once

#include "NVIDIA/Index/ThreadCost.h"

#include "llvm/ADT/DenseSet.h"

namespace tilewright::nvidia {

/// The integer arguments of which `divisor` is not known to be a factor.
llvm::SmallVector<mlir::BlockArgument> unalignedArguments(mlir::Operation *kernel,
                                                          const AxisInfo &axes, int64_t divisor);

/// What would be known if `divisor` divided each of `arguments` but `except`.
AxisInfo assuming(mlir::Operation *kernel, llvm::ArrayRef<mlir::BlockArgument> arguments,
                  int64_t divisor, mlir::Value except = nullptr);

/// Hints such as `tl.max_contiguous(i % n, 128)` are often false, and harmless only as long as no
/// vector crosses `n`. This gives what the hints behind the runs of `widened` are computed from,
/// which must be as aligned as anything else.
llvm::DenseSet<mlir::Value> sourcesOfHints(llvm::ArrayRef<mlir::Operation *> widened,
                                           const AxisInfo &better);

/// Triton takes a run of dividends to give a run of remainders and equal quotients, which is false
/// below zero. These are the divisions of which it might conclude that, given `better`.
llvm::SmallVector<mlir::Operation *> signedDivisionsOfRuns(mlir::Operation *kernel,
                                                           const AxisInfo &better);

/// An access that may rely on being made by the thread that wrote the same address, and might no
/// longer be; or null.
mlir::Operation *accessThatMightRace(mlir::Operation *kernel, const ThreadCost &cost,
                                     const AxisInfo &now, const AxisInfo &better);

} // namespace tilewright::nvidia
