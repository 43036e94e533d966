#pragma once

#include "Analysis/Stride.h"
#include "CPU/Target/Target.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// A generic on buffers with one loop left, as the vectorizer sees it: its body reaches buffers
/// through `tw.read` and `tw.write` like any other memory, so one mechanism serves both.
class Strip {
public:
  /// Rewrites the body of `op`, which is then fit only to be emitted and erased.
  Strip(mlir::linalg::GenericOp op, const Target &target);

  mlir::Block &body() { return *op.getBody(); }
  bool contains(mlir::Value value) { return value.getParentBlock() == &body(); }
  LaneTerm termOf(mlir::Value value) { return analysis.along(value, axis); }

  /// Whether the loop needs the start and stride of `value`: all that are free, and those that
  /// addresses and masks depend on. Other values are not worth ending a run for.
  bool isTracked(mlir::Value value);

  /// Whether `read` tries to pick its lanes from one vector before it gathers them. Indices that
  /// come from memory are taken to lie too far apart.
  bool picksFromVector(tw::ReadOp read);

  int64_t lanes = 1;
  /// Lanes per vector; 1 for a scalar loop.
  int64_t width = 1;
  /// The reduction or scan, if it runs along the strip and the loop has vectors.
  tw::CombineOp alongLanes;
  bool isScan = false;
  /// The addresses of its totals, which are known before the loop.
  llvm::SmallVector<mlir::Value> totals;

  /// A quotient changes along the strip, so there may be many runs.
  bool isPeriodic = false;
  /// Vectors may begin at any lane, and overlap. Otherwise they begin at multiples of `width`.
  bool hasExactRuns = false;
  /// The reads and writes that go to buffers, rather than to the user's memory.
  llvm::SmallPtrSet<mlir::Operation *, 8> bufferAccesses;

  /// A read of element `lane ^ bits` from the buffer at `address`. Each vector of it is a shuffle
  /// of adjacent elements.
  struct Exchange {
    mlir::Value address;
    int64_t bits;
  };
  llvm::DenseMap<mlir::Operation *, Exchange> exchanges;

private:
  llvm::SmallVector<mlir::Operation *> movingSources(mlir::Value value);
  bool isComparisonOfRemainder(mlir::Value mask);
  bool hasClampedRemainder(mlir::Value value);
  void trackUpToClamps(mlir::Value value);
  void track(mlir::Value value);
  void trackDivisions(mlir::Value value);

  mlir::linalg::GenericOp op;
  const Target &target;
  unsigned axis = 0;
  StrideAnalysis analysis;
  llvm::DenseSet<mlir::Value> tracked, searched;
};

} // namespace tilewright
