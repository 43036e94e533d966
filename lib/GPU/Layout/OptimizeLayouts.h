#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Which phases run. `Search` describes them.
struct LayoutOptions {
  bool conflicts = true;
  bool backward = true;
  bool components = true;
  bool writeBacks = true;
  bool joint = true;
  /// For calibration: take this candidate of the joint phase, whatever it costs, and nothing else.
  int force = -1;
  /// Without this, it only adds the barriers that wider accesses need.
  bool choose = true;
  /// The minor version of the Triton that reads the result.
  unsigned triton = 6;
};

/// Chooses the layouts of a TTGIR module by estimated time.
/// What it does not understand stays as it is, and remarks give each decision.
void optimizeLayouts(mlir::ModuleOp module, const LayoutOptions &options = {});

} // namespace tilewright::nvidia
