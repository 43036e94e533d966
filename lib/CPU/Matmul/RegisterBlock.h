#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// The accumulators of a matrix product that fit in registers.
struct RegisterBlock {
  int64_t rows, vectors, columns;

  static RegisterBlock of(mlir::linalg::LinalgOp product, const Target &target);
};

} // namespace tilewright
