// Most tiles lie in the interior of their tensor. There every mask is true, `i % n` is just `i`,
// and no offset wraps. One test can tell that for a whole tile. The vectorizer would find it out
// again for every row, which costs more than a short row does.

#pragma once

#include "CPU/Fusion/Bounds.h"

namespace tilewright {

/// What is simpler about a loop where its tile lies inside the tensors.
class Interior {
public:
  /// Emits the bounds that the test needs, ahead of `op`.
  Interior(Emitter &b, mlir::linalg::GenericOp op);

  bool isSimpler() const;
  mlir::Value emitTest() { return b.both(all, bounds.hold()); }
  /// A copy of the loop that is right where the test is true.
  mlir::linalg::GenericOp emitLoop();

private:
  bool isNew(mlir::Operation *inner);
  void visitMask(mlir::Value mask);
  void visitIndex(mlir::Value index);

  Emitter &b;
  mlir::linalg::GenericOp op;
  BoundsEmitter bounds;
  mlir::Value all;
  llvm::DenseSet<mlir::Operation *> seen;
  llvm::SmallVector<mlir::Operation *> trueComparisons, idleRemainders, exactExtensions;
};

} // namespace tilewright
