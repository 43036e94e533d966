#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// Tiles every matrix product to the block of accumulators that fits in registers. Blocks whose
/// rows are never stored are skipped, and the others prefetch the next factors.
mlir::LogicalResult tileProducts(mlir::func::FuncOp kernel, const Target &target);

/// The loop of prefetches that comes before a tiled product, or null. Its trips divide the inner
/// dimension, and are meant to alternate with parts of the sum: a burst would hold that up.
mlir::scf::ForOp prefetchesOf(mlir::Operation *product);

} // namespace tilewright
