#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Arranges every generic so that memory and buffers are contiguous along its innermost loop.
///
/// A load or store that is contiguous along another axis has its loops interchanged. The
/// transposition that this implies moves down through arithmetic, where two may cancel, and ends in
/// a reduction. What is left becomes a `linalg.transpose` of two axes. Broadcasts end up in their
/// users' maps.
void orientLoops(mlir::func::FuncOp kernel);

} // namespace tilewright
