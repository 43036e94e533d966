#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Gives a GPU's results where `arith` leaves them open, on scalars and vectors below `root`:
/// - a shift by the width or more moves every bit out, where `arith` gives poison;
/// - `maxnumf` and `minnumf` put -0 below +0, unless they are marked `nsz`.
///
/// It runs late, so that the analyses of indices and combiners see the plain operations.
void defineEdgeCases(mlir::Operation *root);

/// Marks as `nsz` each `maxnumf` and `minnumf` in Triton's IR where the order of zeros cannot
/// matter.
void relaxUnseenZeroSigns(mlir::Operation *root);

} // namespace tilewright
