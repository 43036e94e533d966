#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Converts the kernels of `module`, with any control flow, to linalg that reaches memory through
/// memrefs: see `--tw-triton-to-linalg` and docs/export.md. Of our own operations, only those
/// `tw.convert` and `tw.math` remain that upstream has no operation for.
mlir::LogicalResult convertTritonToPortableLinalg(mlir::ModuleOp module);

} // namespace tilewright
