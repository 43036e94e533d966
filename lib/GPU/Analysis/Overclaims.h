// Where Triton may claim more of a kernel than we can prove.
//
// Such a kernel can be right under stock Triton by luck: an odd size or a mask keeps its accesses
// narrow, or its layout gives a thread no two neighbours. We must not take that luck away.

#pragma once

#include "GPU/Analysis/AxisInfo.h"

namespace tilewright::nvidia {

/// The signed divisions from which Triton may conclude something that is false of a negative
/// dividend, and whose dividends the IR alone does not show to be natural.
llvm::SmallVector<mlir::Operation *> doubtfulDivisions(mlir::Operation *kernel,
                                                       const AxisInfo &claimed);

/// What is true of `kernel` if `known` is.
AxisInfo prove(mlir::Operation *kernel, Assumptions known);

/// Whether Triton may move `access` in vectors that are misaligned, or whose lanes lie apart.
bool isWidthOverclaimed(mlir::Operation *access, const AxisInfo &claimed, const AxisInfo &proven);

/// Whether Triton may compute `op` once for lanes of a thread whose results differ.
bool isConstancyOverclaimed(mlir::Operation *op, const AxisInfo &claimed, const AxisInfo &proven);

} // namespace tilewright::nvidia
