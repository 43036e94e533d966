#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// The `i32` arguments that follow a converted kernel's own: three program ids, then the three
/// sizes of the grid.
inline constexpr unsigned kGridArguments = 6;

/// Converts the kernels of `module`, which must be flattened: see `--tw-triton-to-linalg`. Fails
/// with a located error on an operation that has no meaning outside a GPU.
mlir::LogicalResult convertTritonToLinalg(mlir::ModuleOp module);

} // namespace tilewright
