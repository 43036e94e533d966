// The state of a launch: what its threads share, and what each has for itself.

#pragma once

#include "Clock.h"
#include "FloatMode.h"
#include "Futex.h"
#include "Launch.h"
#include "RowLocks.h"

namespace tilewright::runtime {

class Scheduler;

inline constexpr auto kInterruptInterval = std::chrono::milliseconds(50);

struct Grid {
  Kernel &kernel;
  const int32_t *sizes;
  const uint64_t *arguments;
  int64_t programs;
  int threads = 1;
  std::atomic<bool> isInterrupted = false;
  std::atomic<const char *> failure = nullptr;
  /// The first unclaimed program. What changes often has a cache line of its own.
  alignas(64) std::atomic<int64_t> next = 0;
  /// How many threads besides the launching one may be in a program.
  Futex workers = {};
  /// The schedulers of all threads share these: how many there are, how many fibers they hold, a
  /// count that changes whenever programs end, whether a fiber could not be allocated, and their
  /// vote on a deadlock.
  std::atomic<uint32_t> voters = 0, fibers = 0, endings = 0;
  std::atomic<bool> lacksFibers = false;
  std::atomic<uint64_t> ballot = 0;

  void fail(const char *message);
  /// Whether no more programs will start.
  bool isOver() const { return failure.load() != nullptr || next.load() == programs; }

  struct Chunk {
    int64_t begin, end;
  };
  /// The next programs, at most `most`. None once the grid `isOver`.
  Chunk claim(int64_t most);
};

struct Launch {
  Grid &grid;
  /// Only the launching thread has one.
  InterruptCheck interrupted = nullptr;
  void *context = nullptr;
  /// When this thread last called `interrupted`, or first checked whether a call was due.
  Clock::time_point asked = {};
  FloatMode floatMode = {};
  /// Null unless the kernel `mayWait`.
  Scheduler *scheduler = nullptr;
  /// A bit for each pool of kept tiles that this thread has used.
  uint32_t startedPools = 0;
  LockFreeSpan lockFreeSpan = {};
  /// A bit for each buffer of `tw.lock` that this thread has asked about, and for the private ones.
  uint32_t knownBuffers = 0, privateBuffers = 0;

  /// Runs programs with this thread's scratch memory, or with the given one.
  void run(Grid::Chunk chunk);
  void run(Grid::Chunk chunk, void *scratch);

  bool isInterruptCheckDue();
  /// Asks `interrupted` if it is time to. That may run any code, so a fiber must not call this.
  void checkInterrupt();
};

} // namespace tilewright::runtime
