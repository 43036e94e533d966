// Most accesses consist of a few runs of adjacent elements, and the checker's work goes by runs.

#pragma once

#include "Check/CheckAbi.h"

#include <cstddef>
#include <span>

namespace tilewright::check {

/// `count` lanes from `lane`, whose elements follow each other from `address`.
struct Run {
  uint64_t address;
  size_t lane, count;
};

/// Of the run that starts at the first of `addresses`.
inline size_t runLength(std::span<const uint64_t> addresses, uint64_t bytes) {
  constexpr size_t kStep = 16;
  const uint64_t *at = addresses.data();
  size_t count = 1;
  if (addresses.size() == 1 || at[1] - at[0] != bytes)
    return count;
  for (; count + kStep <= addresses.size(); count += kStep) {
    uint64_t gaps = 0;
    for (size_t lane = count; lane < count + kStep; ++lane)
      gaps |= at[lane] - at[lane - 1] - bytes;
    if (gaps != 0)
      break;
  }
  while (count < addresses.size() && at[count] - at[count - 1] == bytes)
    ++count;
  return count;
}

/// Whether `test` holds for each run of live lanes. It is asked in their order, until it fails.
template <typename Test>
bool allRuns(std::span<const uint64_t> addresses, uint64_t bytes, Test test) {
  for (size_t lane = 0; lane < addresses.size();) {
    if (addresses[lane] == kDeadLane) {
      ++lane;
      continue;
    }
    size_t count = runLength(addresses.subspan(lane), bytes);
    if (!test(Run{addresses[lane], lane, count}))
      return false;
    lane += count;
  }
  return true;
}

} // namespace tilewright::check
