// What a prefetch needs to know: how an access is laid out, and where it will go next.

#pragma once

#include "Analysis/Stride.h"
#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// The rows of an access that is contiguous along its innermost axis.
struct Rows {
  int64_t bytes;
  /// They are contiguous only in runs.
  bool areBroken;
  /// The axis that steps from row to row, and how it moves the address. Empty for a single row.
  std::optional<unsigned> axis = {};
  LaneTerm spacing = LaneTerm::uniform();

  /// Empty if the elements of `type` at `address`, in the body of `op`, do not form rows.
  static std::optional<Rows> of(mlir::linalg::GenericOp op, mlir::Value address, mlir::Type type,
                                StrideAnalysis &strides);

  bool areShort(const Tuning &tuning) const { return bytes <= tuning.shortRowBytes; }
};

/// Guesses where a load will go later: in another lane, which may lie past the edge of its tile, or
/// in another program or iteration. A wrong guess must be harmless, as it is for a prefetch.
///
/// Indices that come from memory are loaded early. The kernel may never load them at all, so that
/// is done only within the page of an element that it does load.
struct Forecast {
  /// The lane of the generic that stands for now, and the later one.
  llvm::SmallVector<mlir::Value> lane, laterLane;
  /// Iterations that pass in between, of the innermost long loop; outside any, programs.
  int64_t steps = 0;
  /// False if a lane may depend on its position and on scalars alone, as where tensors may have
  /// been overwritten in place.
  bool readsBlocks = true;

  struct Move {
    mlir::Value from, to;
  };

  /// Emits the two values of `address`, of the body of `op`. Empty if it does not move, or if that
  /// cannot be foreseen.
  std::optional<Move> of(Emitter &b, mlir::linalg::GenericOp op, mlir::Value address) const;
};

} // namespace tilewright
