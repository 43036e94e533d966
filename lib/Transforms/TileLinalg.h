#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"

namespace tilewright {

struct TileOptions {
  /// One size per loop of the operation. A size that is 0 or missing leaves its loop whole, and
  /// sizes beyond the last loop are ignored.
  llvm::SmallVector<int64_t> sizes;
  /// The operation's loops in the order of the new nest, outermost first. Empty keeps their order.
  llvm::SmallVector<int64_t> interchange;
  /// Compute each tile of an operand inside the nest, if its producer is free of side effects.
  bool fuseProducers = false;
  /// Make one `scf.forall` of the parallel loops. Reductions stay sequential inside it.
  bool useForall = false;
};

/// Replaces `op` by a loop nest over its tiles. With no loop to tile, the result has no loops and
/// names `op` itself as the tiled operation. Fails with a diagnostic, and changes nothing, if the
/// options are invalid or tiles of the loops do not touch slices of the operands.
mlir::FailureOr<mlir::scf::SCFTilingResult>
tileLinalg(mlir::RewriterBase &rewriter, mlir::linalg::LinalgOp op, const TileOptions &options);

/// Tiles every linalg operation under `root` that is not first fused into a consumer.
mlir::LogicalResult tileAllLinalg(mlir::Operation *root, const TileOptions &options);

} // namespace tilewright
