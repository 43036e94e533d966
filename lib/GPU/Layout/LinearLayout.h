// Where a tensor's elements live, as a linear map over GF(2).
//
// An element is named by its row-major index. Each bit of a register number, of a lane id and of a
// warp id has one basis, and the element held at (register, lane, warp) is the XOR of the bases of
// the bits that are set. 256 elements over 2 warps, in pairs:
//
//     registers {1, 128}    lanes {2, 4, 8, 16, 32}    warps {64}
//
// A basis of 0 means that both values of the bit hold the same element.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace tilewright::nvidia {

using Bases = llvm::SmallVector<uint32_t, 6>;

/// The dimension of the space that `bases` span.
unsigned rankOf(llvm::ArrayRef<uint32_t> bases);

/// The bits of a row-major index that hold the coordinate along `axis`. Sizes are powers of two.
uint32_t axisBits(llvm::ArrayRef<int64_t> shape, unsigned axis);

struct LinearLayout {
  Bases registers, lanes, warps;

  uint32_t element(uint32_t reg, uint32_t lane, uint32_t warp) const;

  /// How many different values a thread holds, of a tensor that does not depend on `ignoredBits`.
  unsigned valuesPerThread(uint32_t ignoredBits = 0) const;

  /// How many of a thread's first registers hold neighbours along the axis that has `bits`.
  unsigned runLength(uint32_t bits) const;

  /// How many warps hold each element.
  unsigned warpCopies() const;

  bool operator==(const LinearLayout &) const = default;
};

/// The furthest that a conversion moves an element.
enum class Movement : uint8_t { WithinThread, WithinWarp, AcrossWarps };

Movement movementBetween(const LinearLayout &from, const LinearLayout &to);

} // namespace tilewright::nvidia
