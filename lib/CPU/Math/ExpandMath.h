#pragma once

#include "CPU/Target/Target.h"

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Rewrites the arithmetic in `root`, on scalars and 1-D vectors, into what `target` executes well.
/// Afterwards no `tw.convert` or `tw.math` remains, and floats narrower than f32 are only moved,
/// selected and bitcast, apart from the f16 conversions that the target has.
///
/// Declares functions of the C library in the enclosing module, so it must not run in parallel with
/// other work on that module. Fails, changing nothing, on an unknown function or float format.
mlir::LogicalResult expandMath(mlir::Operation *root, const Target &target);

} // namespace tilewright
