#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// The `i32` arguments that follow a converted kernel's own: three program ids, then the three
/// sizes of the grid.
inline constexpr unsigned kGridArguments = 6;

/// Converts the kernels of `module`, which must be flattened: see `--tw-triton-to-linalg`. Fails
/// with a located error on an operation that has no meaning outside a GPU.
mlir::LogicalResult convertTritonToLinalg(mlir::ModuleOp module);

/// Converts the kernels of `module`, with any control flow, to linalg that reaches memory through
/// memrefs: see `--tw-triton-to-linalg` and docs/export.md. Of our own operations, only those
/// `tw.convert` and `tw.math` remain that upstream has no operation for.
mlir::LogicalResult convertTritonToPortableLinalg(mlir::ModuleOp module);

/// Rewrites each load and store of a block pointer under `root` into a masked one of a tensor of
/// pointers, and erases the block pointers. Fails with a diagnostic, changing nothing, unless each
/// is a chain of `tt.advance` on a `tt.make_tensor_ptr`, as `decouplePointers` leaves them.
mlir::LogicalResult expandBlockPointers(mlir::Operation *root);

} // namespace tilewright
