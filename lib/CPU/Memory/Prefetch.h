// These tell accesses how far ahead to prefetch, which changes no result.

#pragma once

#include "CPU/Target/Target.h"
#include "Dialect/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// For tiles whose rows lie anywhere. It runs before fusion, so that the distances to later rows
/// are a block like any other, and are computed in vectors.
void prefetchGatheredRows(mlir::func::FuncOp kernel);

/// Runs before fusion, so that `prefetchRegularRows` can tell which loops repeat one load.
void numberLoads(mlir::func::FuncOp kernel);

/// For the other contiguous loads, and the stores, of fused loops.
void prefetchRegularRows(mlir::func::FuncOp kernel);

/// The loops that load between `product` and the product or loop before it.
llvm::SmallVector<mlir::linalg::GenericOp> loadsBefore(mlir::Operation *product);

/// The rows of the tallest tile that `prefetchShareOfNextTile` would fetch for `loads`.
int64_t mostRowsToPrefetch(llvm::ArrayRef<mlir::linalg::GenericOp> loads);

/// Emits prefetches for one of `shares` parts of the rows that `op` will load the next time it
/// runs. Spread over a matrix product, these hide the wait for its next factors.
void prefetchShareOfNextTile(Emitter &b, const Target &target, mlir::linalg::GenericOp op,
                             mlir::Value share, mlir::Value shares);

} // namespace tilewright
