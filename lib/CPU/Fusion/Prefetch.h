// These tell loads how far ahead to prefetch, which changes no result.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// For tiles whose rows lie anywhere. It runs before fusion, so that the distances to later rows
/// are a block like any other, and are computed in vectors.
void prefetchGatheredRows(mlir::func::FuncOp kernel);

/// For the other contiguous loads of fused loops.
void prefetchRegularRows(mlir::func::FuncOp kernel);

} // namespace tilewright
