#pragma once

#include "CPU/Vectorize/Access.h"
#include "CPU/Vectorize/Combiner.h"
#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Runs.h"

namespace tilewright {

/// Emits a strip's body for one vector of lanes.
class Step {
public:
  enum class Kind : uint8_t {
    /// All lanes lie in `run`.
    InRun,
    /// The same, and every load is masked off.
    Dead,
    /// Nothing is assumed: `run` is that of the whole strip.
    Boundary,
  };

  Step(Emitter &b, const Target &target, Strip &strip, const Run &run, Kind kind, mlir::Value lane,
       int64_t width)
      : b(b), tuning(target.tuning), memory(b, target), strip(strip), run(run), kind(kind),
        lane(lane), width(width) {}

  /// Takes and gives the accumulators of a reduction or scan along the strip.
  Values emit(mlir::ValueRange accumulators);

  /// Some values of the body, and nothing else of it.
  Values vectorsOf(mlir::ValueRange values);

  /// Leaves the lanes before `first` as they are: an earlier step has done them.
  void skipLanesBefore(mlir::Value first);

  /// The two halves of a step without accumulators, so that one step can load before another that
  /// overlaps it stores. `load` gives vectors of `storeInputs`.
  Values load();
  void store(mlir::ValueRange loaded, mlir::Value phase);
  static Values storeInputs(Strip &strip, const Run &run);

  /// Whether the part of `mask` that `run` describes is true.
  static mlir::Value isLive(Emitter &b, const Run &run, mlir::Value mask);

private:
  std::optional<Ramp> rampOf(mlir::Value value);
  mlir::Value vectorOf(mlir::Value value);
  mlir::Value firstLaneOf(mlir::Value value);
  Values combineAlongLanes(tw::CombineOp op, mlir::ValueRange accumulators);
  mlir::Value varyingMask(mlir::Value mask);
  mlir::Value distanceOf(mlir::Value lookahead);
  mlir::Value read(tw::ReadOp op);
  mlir::Value readShuffled(Strip::Shuffled read, mlir::Type element);
  void write(tw::WriteOp op, mlir::Value phase);
  mlir::Value amongNewLanes(mlir::Value mask);
  std::function<Access::Offsets()> offsetsOf(tw::ReadOp op, bool isMasked);
  Access accessTo(mlir::Operation *op, mlir::Value address, mlir::Type element, mlir::Value mask);

  Emitter &b;
  const Tuning &tuning;
  MemoryEmitter memory;
  Strip &strip;
  const Run &run;
  Kind kind;
  mlir::Value lane;
  int64_t width;
  /// Null if all lanes are new.
  mlir::Value newLanes;
  llvm::DenseMap<mlir::Value, mlir::Value> vectors;
};

} // namespace tilewright
