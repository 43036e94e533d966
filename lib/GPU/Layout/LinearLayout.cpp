#include "GPU/Layout/LinearLayout.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>

using llvm::ArrayRef;

namespace tilewright::nvidia {

unsigned rankOf(ArrayRef<uint32_t> bases) {
  llvm::SmallVector<uint32_t, 32> pivots;
  for (uint32_t basis : bases) {
    for (uint32_t pivot : pivots)
      basis = std::min(basis, basis ^ pivot);
    if (basis)
      pivots.push_back(basis);
  }
  return pivots.size();
}

static Bases join(ArrayRef<uint32_t> first, ArrayRef<uint32_t> second) {
  Bases all(first);
  llvm::append_range(all, second);
  return all;
}

static bool spans(ArrayRef<uint32_t> space, ArrayRef<uint32_t> vectors) {
  return rankOf(join(space, vectors)) == rankOf(space);
}

static uint32_t apply(ArrayRef<uint32_t> bases, uint32_t input) {
  uint32_t output = 0;
  for (auto [bit, basis] : llvm::enumerate(bases))
    if (input >> bit & 1)
      output ^= basis;
  return output;
}

uint32_t axisBits(ArrayRef<int64_t> shape, unsigned axis) {
  int64_t stride = 1;
  for (int64_t size : shape.drop_front(axis + 1))
    stride *= size;
  return (shape[axis] - 1) * stride;
}

uint32_t LinearLayout::element(uint32_t reg, uint32_t lane, uint32_t warp) const {
  return apply(registers, reg) ^ apply(lanes, lane) ^ apply(warps, warp);
}

unsigned LinearLayout::valuesPerThread(uint32_t ignoredBits) const {
  Bases relevant = registers;
  for (uint32_t &basis : relevant)
    basis &= ~ignoredBits;
  return 1U << rankOf(relevant);
}

unsigned LinearLayout::runLength(uint32_t bits) const {
  uint32_t step = bits & -bits;
  unsigned length = 1;
  for (uint32_t basis : registers) {
    if (basis == 0)
      continue;
    if (basis != step * length || !(basis & bits))
      break;
    length *= 2;
  }
  return length;
}

unsigned LinearLayout::warpCopies() const {
  Bases inWarp = join(registers, lanes);
  return 1U << (warps.size() + rankOf(inWarp) - rankOf(join(inWarp, warps)));
}

Movement movementBetween(const LinearLayout &from, const LinearLayout &to) {
  if (from.warps != to.warps ||
      !spans(join(from.registers, from.lanes), join(to.registers, to.lanes)))
    return Movement::AcrossWarps;
  if (from.lanes != to.lanes || !spans(from.registers, to.registers))
    return Movement::WithinWarp;
  return Movement::WithinThread;
}

} // namespace tilewright::nvidia
