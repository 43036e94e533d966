// Triton's layout passes take one number of warps for a whole module. So each worker goes through
// them as a module of its own, with our operations as markers, and is put back afterwards.

#pragma once

#include "Dialect/TT/Ops.h"

namespace tilewright::nvidia {

/// On a worker's module: the number of warps that Triton must compile it for.
inline constexpr llvm::StringLiteral kWorkerWarps = "tw.warps";

/// On a module with derived pipes: the warps that the producer adds to the kernel's own.
inline constexpr llvm::StringLiteral kProducerAttr = "tw.producer_warps";

/// Moves each worker of the module's one kernel to a nested module. First partitions stay where
/// they are. Fails with a diagnostic if a worker needs a value that cannot be passed to it.
mlir::LogicalResult splitWorkers(mlir::ModuleOp module);

/// The reverse.
mlir::LogicalResult joinWorkers(mlir::ModuleOp module);

/// Replaces each `tw.warp_specialize` by that of Triton 3.`triton`.
void lowerWarpSpecialization(tt::FuncOp kernel, unsigned triton);

} // namespace tilewright::nvidia
