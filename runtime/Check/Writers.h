// Who stored to each address last, and whether a later store may follow that one.
//
// Vector clocks would be exact, but a grid has too many programs for them. So a store counts as
// ordered after another program's if that one has released since, and this one has ever acquired,
// through whichever addresses. That may miss a race, but it never invents one.

#pragma once

#include "Check/CheckAbi.h"

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <span>

namespace tilewright::check {

/// The stores of one program at one site, between two of its releases.
struct Writer {
  std::array<int32_t, 3> program;
  uint32_t site;
  bool isReleased = false;
};

class Writers {
public:
  Writers() = default;
  Writers(const Writers &) = delete;
  Writers &operator=(const Writers &) = delete;
  ~Writers();

  struct Outcome {
    enum : uint8_t { Fine, Race, NoMemory } verdict = Fine;
    size_t lane = 0;
    Writer rival = {};
  };
  Outcome store(Program &program, uint32_t site, std::span<const uint64_t> addresses);

  /// Lets other programs follow all that `program` has stored so far.
  void release(Program &program);

private:
  /// Memory is shadowed by a tree, like a page table, whose leaves hold the numbers of writers.
  static constexpr unsigned kLevels = 4, kNodeBits = 11, kLeafBits = 13;
  static constexpr size_t kMostWriters = size_t(1) << 27;

  uint32_t *leaf(uint64_t number);
  static void freeTree(void *node, unsigned levels);
  /// These number writers from 1. The first gives 0 if there are too many.
  uint32_t add(const Writer &writer);
  Writer find(uint32_t number);

  void *root = nullptr;
  std::mutex lock;
  std::deque<Writer> writers;
};

} // namespace tilewright::check
