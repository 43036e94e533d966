#pragma once

#include "CPU/Vector/Memory.h"
#include "CPU/Vector/Runs.h"

#include <functional>

namespace tilewright {

/// What is known about one vector's load or store. A value that does not apply is null.
struct Access {
  /// The vector's first lane within the strip, and its size.
  mlir::Value lane;
  int64_t width;

  std::optional<Ramp> ramp = {};
  /// The ramp's stride, if it is a constant.
  std::optional<int64_t> stride = {};
  mlir::Value rampHolds = {};
  /// Emits the address of every lane, for when the ramp does not serve.
  std::function<mlir::Value()> addresses = {};

  mlir::Value mask = {};
  /// Whether the mask is likely to be all true.
  enum class Fullness : uint8_t { Unknown, Unlikely, Likely } fullness = Fullness::Unknown;
  /// If `live` is false, all lanes read at `filler` instead.
  mlir::Value live = {}, filler = {};

  /// How many bytes ahead to prefetch, and whether a store may bypass the caches.
  mlir::Value lookahead = {}, streams = {};
  /// A lane that is a whole number of vectors from `lane`, and the same for all steps of a loop.
  mlir::Value phase = {};
};

/// These choose the cheapest form: adjacent lanes in either direction, masked or not, or else one
/// lane at a time. Where only run time can tell, they emit a test and both.
mlir::Value emitLoad(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value other);
void emitStore(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value value);

} // namespace tilewright
