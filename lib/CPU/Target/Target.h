#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>

namespace tilewright {

/// Everything that the passes know about a processor.
struct Target {
  static constexpr int64_t kCacheLineBytes = 64;
  static constexpr int64_t kSmallestPageBytes = 4096;
  static constexpr llvm::StringLiteral kNames = "baseline, avx2, avx512 or avx512bf16";

  /// The level's name, one of `kNames`.
  llvm::StringRef name;
  /// A processor runs the levels up to its own.
  unsigned level;
  /// LLVM's names for the level.
  llvm::StringRef llvmCpu, llvmFeatures = {};
  unsigned vectorBits;
  unsigned vectorRegisters;
  bool hasFma = false;
  /// Converts between f16 and f32 in one instruction.
  bool hasHalfConversion = false;
  /// The narrowest element that a load or store can mask, or 0 if none.
  unsigned narrowestMaskedBits = 0;
  /// A mask is the sign bits of a vector, for want of mask registers.
  bool masksBySign = false;
  /// Gathers and scatters are worth using, and take a mask.
  bool hasMaskedGather = false;
  /// The most bytes that one compare-and-swap takes.
  int64_t widestSwapBytes = 16;
  /// The intrinsic that picks 32-bit lanes by a vector of indices; empty if there is none.
  llvm::StringRef permutation = {};
  /// The intrinsic that multiplies a vector of f32 by powers of two; empty if there is none.
  llvm::StringRef scaling = {};
  /// The intrinsic that sums the products of neighbouring 16-bit integers.
  llvm::StringRef integerPairProduct;
  /// The same for bf16, which also takes an accumulator; empty if there is none.
  llvm::StringRef bfloatPairProduct = {};

  /// Lanes in a register of 32-bit values.
  unsigned lanes() const { return vectorBits / 32; }

  static std::optional<Target> byName(llvm::StringRef name);
  /// The highest level that this machine runs.
  static Target host();
  /// The size of this machine's last level of cache.
  static int64_t sharedCacheBytes();
};

} // namespace tilewright
