#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Replaces the kernel's linalg operations, which `tileForTarget` has tiled and which work on
/// buffers, by loops over vectors. Every memory access ends up as an LLVM load or store.
mlir::LogicalResult vectorize(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
