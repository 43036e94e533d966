// The attributes by which one pass of the CPU pipeline informs a later one. They are hints: a
// kernel that loses one computes the same results.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace tilewright::tw {

/// On a module: the size of the last level of cache to plan for, in place of this machine's.
inline constexpr llvm::StringLiteral kCacheBytes = "tw.cache_bytes";

/// On a module: the order of a matmul's sums should not depend on how many rows it has.
inline constexpr llvm::StringLiteral kOneOrder = "tw.one_order";

/// On a `tw.read`: reads that have the same number are copies of one load, in different loops.
inline constexpr llvm::StringLiteral kLoadId = "tw.load_id";

/// On a generic that loads a matrix: only matmuls use it, and they may read it in place.
inline constexpr llvm::StringLiteral kBorrowed = "tw.borrowed";

/// On an `arith.truncf` from f32 to bf16: if the operand is a NaN, its lower half is zero.
inline constexpr llvm::StringLiteral kShortNans = "tw.short_nans";

/// On an `arith.truncf` from f32: the operand needs no rounding, and is no signalling NaN.
inline constexpr llvm::StringLiteral kExact = "tw.exact";

/// On an `scf.for` that comes before a tiled matmul: it only prefetches. Its trips should alternate
/// with parts of the matmul's sum, because a burst of prefetches would stall that.
inline constexpr llvm::StringLiteral kPrefetches = "tw.prefetches";

} // namespace tilewright::tw
