#pragma once

#include "Analysis/Stride.h"
#include "CPU/Target/Target.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <map>

namespace tilewright {

/// What has been emitted for an access. Where only run time can choose, there is both a path for
/// whole vectors and a fallback.
struct AccessForm {
  bool isBroadcast = false, hasVectors = false;
  /// Whether part of the mask varies within a vector, and whether the processor can apply that
  /// part.
  bool hasMask = false, hasMaskedVectors = false;
  enum class Fallback : uint8_t { EachLane, Deinterleave, Permute } fallback = Fallback::EachLane;
};

/// A generic on buffers with one loop left, as the vectorizer sees it: its body reaches buffers
/// through `tw.read` and `tw.write` like any other memory, so one mechanism serves both.
class Strip {
public:
  /// Rewrites the body of `op`, which is then fit only to be emitted and erased.
  Strip(mlir::linalg::GenericOp op, const Target &target);

  mlir::Block &body() { return *op.getBody(); }
  bool contains(mlir::Value value) { return value.getParentBlock() == &body(); }
  LaneTerm termOf(mlir::Value value) { return analysis.along(value, axis); }

  /// Whether the loop computes a start and a stride for `value`. It does if they hold for the whole
  /// strip, or if an address or a mask depends on them. No other value is worth ending a run for.
  bool isTracked(mlir::Value value);

  /// Whether `read` first tests if its lanes lie within one vector, which it could load and
  /// permute, and gathers only if they do not. Indices that come from memory are assumed to lie too
  /// far apart.
  bool triesPermute(tw::ReadOp read);

  unsigned axis = 0;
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

  /// A read of element `(lane ^ bits) >> shift` from the row of a buffer that begins at `address`.
  /// Each vector of it is a shuffle of adjacent elements.
  struct Shuffled {
    mlir::Value address;
    int64_t bits = 0, shift = 0;
  };
  llvm::DenseMap<mlir::Operation *, Shuffled> shuffledReads;

  /// The emitters record these for remarks: the forms of each access within runs and at their
  /// boundaries, and the operations at which runs end.
  std::map<mlir::Operation *, std::pair<AccessForm, AccessForm>> forms;
  llvm::SmallPtrSet<mlir::Operation *, 8> runEnders;

private:
  llvm::SmallVector<mlir::Operation *> varyingSources(mlir::Value value);
  bool isComparisonOfRemainder(mlir::Value mask);
  bool hasClampedRemainder(mlir::Value value);
  void trackUpToClamps(mlir::Value value);
  void track(mlir::Value value);
  void trackDivisions(mlir::Value value);

  mlir::linalg::GenericOp op;
  const Target &target;
  StrideAnalysis analysis;
  llvm::DenseSet<mlir::Value> tracked, searched;
};

} // namespace tilewright
