// A run is a stretch of a strip's lanes over which every address has one stride and every interval
// mask one value. Inside it, memory moves in whole, unmasked vectors.
//
// `i < n`, `i % width`, `i // width` and clamps each end a run at a lane that a little scalar
// arithmetic can find. So flat indices, wrapped rows and padded borders need no patterns of their
// own, and a 32-bit offset that wraps merely leaves the strip without runs.

#pragma once

#include "CPU/Vectorize/Strip.h"
#include "Dialect/Emitter.h"

namespace tilewright {

/// The value `origin + lane * stride`, where `lane` counts from the start of the strip.
struct Ramp {
  mlir::Value origin;
  /// Null if the value is flat.
  mlir::Value stride;
};

/// The ramps of a strip's tracked values, as scalars computed at run time.
class Run {
public:
  /// Emits the ramps that hold over the whole strip, provided that `isValid` is true.
  Run(Emitter &b, Strip &strip);
  /// Emits the remaining ramps as well, for the run that begins at `lane`.
  Run(const Run &whole, mlir::Value lane);

  /// Empty if this run does not describe `value`.
  std::optional<Ramp> rampOf(mlir::Value value) const;
  /// The value of a ramp at `lane`.
  mlir::Value at(Ramp ramp, mlir::Value lane) const;

  /// False if the ramps that depend on an assumption must not be used.
  mlir::Value isValid() const { return valid; }
  mlir::Value firstLane() const { return first; }
  /// The lanes in the run if it is valid. It may be an underestimate.
  mlir::Value length() const { return remaining; }

private:
  void evaluate(mlir::Operation *op);
  mlir::Value strideOf(mlir::Operation *op, mlir::ValueRange starts);
  mlir::Value strideOrZero(mlir::Value value);
  mlir::Value chooseStride(mlir::Operation *op, mlir::Value isFirst, mlir::Value first,
                           mlir::Value second);
  void requireNoWrap(mlir::Value value, mlir::Value start, bool isSigned);
  void endWhereOrderFlips(mlir::Operation *op, mlir::ValueRange starts, bool isSigned,
                          bool isStrict);
  void endWhereQuotientChanges(mlir::Operation *op, Division division, mlir::ValueRange starts);
  void endAfter(mlir::Value distance, int64_t stride, mlir::Value applies);

  Emitter &b;
  Strip &strip;
  mlir::Value first, valid, remaining;
  llvm::DenseMap<mlir::Value, Ramp> ramps;
};

} // namespace tilewright
