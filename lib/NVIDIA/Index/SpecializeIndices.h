#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

struct IndexOptions {
  unsigned warps = 4;
  /// A version in which sizes and offsets are small, for kernels that spend their time dividing.
  bool narrow = true;
  /// In that version, divide by multiplying.
  bool reciprocals = true;
  /// A version in which sizes are even enough for vector loads, for loops that feed a `dot`.
  bool align = true;
  /// For calibration: add the version for small indices whatever it saves.
  bool force = false;
};

/// Gives a TTIR kernel at most one faster version of its body, behind a test of its arguments and
/// program ids. The original runs whenever the test fails, so results are the same for every input.
/// Returns whether it changed anything.
bool specializeIndices(mlir::ModuleOp module, const IndexOptions &options);

/// The two kinds of version.
bool addAlignedVersion(mlir::Operation *kernel);
bool addSmallVersion(mlir::Operation *kernel, const IndexOptions &options);

} // namespace tilewright::nvidia
