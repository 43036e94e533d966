#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Gives a loop over short rows a second version, for tiles that lie inside their tensors.
///
/// The vectorizer looks for runs in every row, which costs more than a row of a few vectors does.
/// Here one test bounds the whole tile: its masks are true, its `%` change nothing and its offsets
/// do not wrap. Both versions write the same destinations, so those must be assigned already.
void specializeInterior(mlir::linalg::GenericOp op);

} // namespace tilewright
