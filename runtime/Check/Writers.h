// Who stored to each address last, and whether a later store may follow that one.
//
// Vector clocks would be exact, but a grid has too many programs for them. So a store counts as
// ordered after another program's if that one has released since, and this one has ever acquired,
// through whichever addresses. That may miss a race, but it never invents one.

#pragma once

#include "Check/CheckAbi.h"
#include "Check/SparseArray.h"

#include <array>

namespace tilewright::check {

/// The stores of one program at one site, between two of its releases.
struct Writer {
  std::array<int32_t, 3> program;
  uint32_t site;
};

class Writers {
public:
  struct Outcome {
    enum : uint8_t { Fine, Race, NoMemory } verdict = Fine;
    size_t lane = 0;
    Writer conflict = {};
  };
  Outcome store(Program &program, uint32_t site, std::span<const uint64_t> addresses);

  /// Lets other programs follow all that `program` has stored so far. False if memory runs out.
  bool release(Program &program);

private:
  /// A program's first writer at each site is numbered by its place in the grid, from 1, and takes
  /// no memory. The others are listed, and numbered from above this.
  static constexpr uint32_t kListed = 1U << 31;

  /// Gives 0 if there is no room.
  uint32_t add(const Program &program, uint32_t site, bool isFirst);
  Writer find(const Program &asker, uint32_t number);
  bool mayFollow(const Program &program, uint32_t number);
  /// Looks for a conflicting writer among the stores of 2^`shift` bytes.
  Outcome search(const Program &program, uint64_t bytes, std::span<const uint64_t> addresses,
                 unsigned shift);

  /// For stores of 1, 2, 4 and 8 bytes, the number of the last writer of each element. With one
  /// shadow for all, a single flag of one byte would multiply the cells of every wider store.
  std::array<SparseArray<uint32_t>, 4> shadows;
  /// The sum of the distinct widths stored so far.
  std::atomic<uint32_t> widths = 0;
  SparseArray<Writer> listed;
  std::atomic<uint64_t> listedCount = 0;
  /// A bit for each writer.
  SparseArray<uint8_t> released;
};

} // namespace tilewright::check
