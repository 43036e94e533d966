#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// Guesses where a load will go later: in another lane, which may lie past the edge of its tile, or
/// in another program or iteration. A wrong guess must be harmless, as it is for a prefetch.
///
/// Indices that come from memory are loaded early. The kernel may never load them at all, so that
/// is done only within the page of an element that it does load.
struct Forecast {
  /// The lane of the generic that stands for now, and the later one.
  llvm::SmallVector<mlir::Value> lane, laterLane;
  /// If not null, a program id or a loop's counter, and what it will be.
  mlir::Value counter = {}, laterCounter = {};

  /// Emits how far `address`, of the body of `op`, moves. Null if it does not move, or if that
  /// cannot be foreseen.
  mlir::Value distance(Emitter &b, mlir::linalg::GenericOp op, mlir::Value address) const;
};

} // namespace tilewright
