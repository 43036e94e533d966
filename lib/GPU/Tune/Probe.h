// A version of a kernel that tells whether a launch is fit for trials.
//
// Trials write to copies of the kernel's buffers. An offset that leads from one allocation to
// another would lead from the copy to anywhere. And a launch that skips most of the kernel, as a
// warm-up on empty sequences does, says little about the time of others.

#pragma once

#include "Dialect/TT/Ops.h"

#include <map>

namespace tilewright::nvidia {

/// What a pointer argument points into.
struct Allocation {
  uint64_t begin, end;
  bool isCopy;
};

/// The probe's report is an array of `i64`, which starts as zeros and is aligned to 128 bytes.
enum ReportSlot : uint8_t {
  /// Stray accesses read the first two slots, and write the next two.
  ForReads = 0,
  ForWrites = 2,
  /// Becomes 1 if an access through a copy leaves its allocation.
  HasStrayed = 4,
  /// The weight of all loads.
  TotalWeight,
  /// From here on, each of `memoryAccessesIn` has its weight if it is a load that was reached.
  FirstWeight
};

/// `allocations` go by the numbers of arguments, and `report` is an address.
void probeAccesses(tt::FuncOp kernel, const std::map<unsigned, Allocation> &allocations,
                   uint64_t report);

} // namespace tilewright::nvidia
