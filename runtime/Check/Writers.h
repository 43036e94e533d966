// Who stored to each address last and who read it first, and whether a later access may follow
// those. An atomic counts as a read here: it races only with plain stores.
//
// Vector clocks would be exact, but a grid has too many programs for them. So an access counts as
// ordered after another program's if that one has released since, and this one has ever acquired,
// through whichever addresses. That may miss a race, but it never invents one.

#pragma once

#include "Check/CheckAbi.h"
#include "Check/Marks.h"

#include <array>

namespace tilewright::check {

/// The accesses of one program at one site, between two of its releases.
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
  Outcome store(Program &program, uint32_t site, std::span<const uint64_t> addresses,
                const char *values);
  Outcome read(Program &program, uint32_t site, std::span<const uint64_t> addresses);

  /// Lets other programs follow all that `program` has done so far. False if memory runs out.
  bool release(Program &program);

private:
  /// A program's first writer at each site is numbered by its place in the grid, from 1, and takes
  /// no memory. The others are listed, and numbered from above this.
  static constexpr uint32_t kListed = 1U << 31;

  /// Gives 0 if there is no room.
  uint32_t add(const Program &program, uint32_t site, bool isFirst);
  Writer find(const Program &asker, uint32_t number);
  bool mayFollow(const Program &program, uint32_t number);

  /// For accesses of 1, 2, 4 and 8 bytes, the number of a writer for each element. With one array
  /// for all, a single flag of one byte would multiply the cells of every wider access.
  struct Shadow {
    std::array<Marks, 4> marks;
    /// The sum of the distinct widths so far.
    std::atomic<uint32_t> widths = 0;
  };
  /// Marks the live lanes, but leaves another writer's mark unless it `yields(number)`. A race is
  /// a mark that is not `isExcused(number)`, in a lane that `conflicts(lane)`.
  template <typename Yields, typename IsExcused, typename Conflicts>
  Outcome mark(Shadow &shadow, Program &program, uint32_t site, std::span<const uint64_t> addresses,
               Yields yields, IsExcused isExcused, Conflicts conflicts);
  /// Looks for a conflict among the accesses whose widths are in `widths`.
  Outcome search(Shadow &shadow, uint32_t widths, const Program &program, uint64_t bytes,
                 std::span<const uint64_t> addresses);

  Shadow stores, reads;
  SparseArray<Writer> listed;
  std::atomic<uint64_t> listedCount = 0;
  /// A bit for each writer.
  SparseArray<uint8_t> released;
};

} // namespace tilewright::check
