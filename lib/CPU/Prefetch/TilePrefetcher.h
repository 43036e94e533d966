#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// Prefetches the tiles that some loads will read when they run again. A burst of prefetches would
/// stall, so they are handed out in shares, to be spread over the arithmetic.
class TilePrefetcher {
public:
  /// The places of the tiles are computed before `user`, for `trips` trips of its loop later.
  TilePrefetcher(mlir::Operation *user, int64_t trips, const Target &target)
      : user(user), trips(trips), target(target) {}

  /// Takes on the loads of short rows in a generic, or in a branch around one. Gives those.
  llvm::SmallVector<mlir::Operation *> add(mlir::Operation *op);

  /// The rows of the tallest tile.
  int64_t mostRows() const;
  /// Divides the rows of each tile into `shares` parts, and emits the prefetches for one of them.
  void emitShare(Emitter &b, mlir::Value share, mlir::Value shares) const;

private:
  struct Tile {
    mlir::Value address, pitch;
    int64_t rows, rowBytes;
    mlir::Value isNeeded;
  };

  llvm::SmallVector<mlir::Operation *> addLoads(mlir::linalg::GenericOp op, mlir::Value isNeeded);

  mlir::Operation *user;
  int64_t trips;
  const Target &target;
  llvm::SmallVector<Tile> tiles;
};

} // namespace tilewright
