#pragma once

#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Runs.h"

#include <functional>

namespace tilewright {

/// How the lanes of a run lie in memory, which decides the form of an access.
enum class Spacing : uint8_t {
  Irregular,
  /// All have one address.
  None,
  /// Only run time knows the stride.
  Unknown,
  Adjacent,
  Reversed,
  /// So close that unmasked loads pick them from whole vectors.
  Close,
  Wide,
};

/// For elements of `bytes` whose address follows `term`.
Spacing spacingOf(LaneTerm term, int64_t bytes);

/// What is known about one vector's load or store. A value that does not apply is null.
struct Access {
  /// The vector's first lane within the strip, and its size.
  mlir::Value lane;
  int64_t width;

  std::optional<Ramp> ramp = {};
  LaneTerm term = {};
  mlir::Value rampHolds = {};
  /// Emits the address of every lane, for when the ramp does not serve.
  std::function<mlir::Value()> addresses = {};
  /// The same as an address and a vector of offsets in elements. It is given if the lanes may well
  /// lie within one vector's length, from which they can be picked.
  struct Offsets {
    mlir::Value base, lanes;
    /// The offset of the first lane, if that is likely to be the lowest.
    mlir::Value first;
  };
  std::function<Offsets()> offsets = {};

  mlir::Value mask = {};
  /// Whether the mask is likely to be all true.
  enum class Fullness : uint8_t { Unknown, Unlikely, Likely } fullness = Fullness::Unknown;
  /// If `live` is false, all lanes read at `filler` instead.
  mlir::Value live = {}, filler = {};

  /// How many bytes ahead to prefetch, and whether a store may bypass the caches.
  mlir::Value lookahead = {}, streams = {};
  /// The strip is so short that the cache lines at its two ends matter.
  bool isShortRow = false;
  /// A lane that is a whole number of vectors from `lane`, and the same for all steps of a loop.
  mlir::Value phase = {};
};

/// These choose the cheapest form: adjacent lanes in either direction, masked or not, lanes picked
/// from one vector, or else one lane at a time. Where only run time can tell, they emit a test and
/// both.
mlir::Value emitLoad(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value other);
void emitStore(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value value);

} // namespace tilewright
