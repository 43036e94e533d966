#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// See `--tw-expand-ptx`.
mlir::LogicalResult expandPtx(mlir::ModuleOp module);

} // namespace tilewright
