#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// Tiles each axis of `sizes` to its size, and the others to single steps. Gives the new loops,
/// outermost first: an axis that is one tile has none.
mlir::FailureOr<llvm::SmallVector<mlir::scf::ForOp>>
tileAxes(mlir::RewriterBase &rewriter, mlir::linalg::LinalgOp op,
         llvm::ArrayRef<std::pair<unsigned, int64_t>> sizes,
         llvm::ArrayRef<int64_t> interchange = {});

/// The two axes that a transposition exchanges. Whole rows that it leaves alone count as elements.
struct TransposedAxes {
  explicit TransposedAxes(mlir::linalg::TransposeOp op);

  /// Elements are adjacent along `rows` in the input, and along `columns` in the output. Both
  /// number the axes of the output.
  unsigned rows, columns;
  int64_t bytes;
};

/// See `--tw-tile-strips`.
mlir::LogicalResult tileForTarget(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
