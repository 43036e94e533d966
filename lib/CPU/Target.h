#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace tilewright {

/// Everything that the passes know about a processor.
struct Target {
  static constexpr int64_t kCacheLineBytes = 64;

  /// The level's name: "baseline", "avx2" or "avx512".
  llvm::StringRef name;
  /// LLVM's name for the level.
  llvm::StringRef llvmCpu;
  unsigned vectorBits;
  unsigned vectorRegisters;
  bool hasFma;
  /// Converts between f16 and f32 in one instruction.
  bool hasHalfConversion;
  /// The narrowest element that a load or store can mask, or 0 if none.
  unsigned narrowestMaskedBits;
  /// Gathers and scatters are worth using, and take a mask.
  bool hasMaskedGather;

  /// Lanes in a register of 32-bit values.
  unsigned lanes() const { return vectorBits / 32; }

  static std::optional<Target> byName(llvm::StringRef name);
  /// The highest level that this machine runs.
  static Target host();
  /// The size of this machine's last level of cache.
  static int64_t sharedCacheBytes();
};

} // namespace tilewright
