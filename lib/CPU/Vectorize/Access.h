#pragma once

#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Runs.h"

#include <functional>

namespace tilewright {

/// An address of a strip's body as a sum: of parts that are the same in all lanes of a vector, and
/// of offsets that count elements. Unlike addresses, those usually have 32 bits.
struct SplitAddress {
  llvm::SmallVector<mlir::Value> bases, offsets;
  /// A guess that the first lane's address is the lowest.
  bool ascends = true;

  /// What a step knows about a value.
  enum class Variation : uint8_t { Flat, Ramp, Unknown };

  /// Empty unless `address` has that form, with elements of `bytes`.
  static std::optional<SplitAddress> of(mlir::Value address, int64_t bytes,
                                        llvm::function_ref<Variation(mlir::Value)> variationOf);
};

/// What is known about one vector's load or store. A value that does not apply is null.
struct Access {
  /// The vector's first lane within the strip, and its size.
  mlir::Value lane;
  int64_t width;
  /// Where the emitter records its choice.
  AccessForm &form;

  std::optional<Ramp> ramp = {};
  /// The ramp's stride in bytes, if it is a constant.
  std::optional<int64_t> stride = {};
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
