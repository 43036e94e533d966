#include "Launch.h"

#include "Grid.h"
#include "Print.h"
#include "Scheduler.h"
#include "Threads.h"

#include <algorithm>
#include <utility>

namespace tilewright::runtime {

using Nanoseconds = std::chrono::duration<float, std::nano>;

/// Less work than this is over before other threads could help.
static constexpr Nanoseconds kWorthSharing = std::chrono::microseconds(15);
/// The launching thread waits this long for the others before it risks being slow to wake.
static constexpr auto kLongestSpin = std::chrono::milliseconds(2);
static constexpr int64_t kLargestChunk = 1024;
/// Short programs can be interrupted only between chunks. So a chunk starts as one program, and
/// grows only while it takes less than this.
static constexpr Nanoseconds kLongestChunk = std::chrono::milliseconds(50);
static constexpr int64_t kChunkGrowth = 32;

static void noteSpeed(Kernel &kernel, int64_t done, Nanoseconds time) {
  if (done > 0)
    kernel.nanosecondsPerProgram.store(time.count() / float(done), std::memory_order_relaxed);
}

/// One thread's part of the grid.
static void share(Launch &launch) {
  if (launch.grid.kernel.mayWait)
    return Scheduler(launch).run();
  Clock::time_point start = Clock::now(), now = start;
  int64_t done = 0, most = 1;
  for (Grid::Chunk chunk; chunk = launch.grid.claim(most), chunk.begin != chunk.end;) {
    launch.run(chunk);
    int64_t count = chunk.end - chunk.begin;
    done += count;
    Clock::time_point before = std::exchange(now, Clock::now());
    float growth = std::min(kLongestChunk / (now - before + Nanoseconds(1)), float(kChunkGrowth));
    most = std::clamp<int64_t>(int64_t(growth * float(count)), 1, kLargestChunk);
    launch.checkInterrupt();
  }
  noteSpeed(launch.grid.kernel, done, now - start);
}

static void help(Grid &grid) {
  Launch launch{grid};
  ++grid.workers;
  share(launch);
  if (--grid.workers == 0)
    grid.workers.wake();
}

/// The pool would wait for the workers too, but could not check for interrupts meanwhile.
static void lead(Launch &launch) {
  launch.floatMode.enter();
  share(launch);
  Futex &workers = launch.grid.workers;
  for (int32_t left = workers.load(); launch.interrupted && left > 0;) {
    int32_t seen = workers.spin(left, kLongestSpin);
    left = seen != left ? seen : workers.sleep(left, kInterruptInterval);
    launch.checkInterrupt();
  }
}

/// Runs a grid that looks small on this thread. That guess comes from a launch with other
/// arguments, so chunks start at one program and time is limited.
static void tryAlone(Launch &launch) {
  Grid &grid = launch.grid;
  Clock::time_point start = Clock::now();
  Nanoseconds spent{};
  int64_t done = 0;
  for (int64_t count = 1; done < grid.programs && !grid.failure.load() && spent < 2 * kWorthSharing;
       count = std::min(4 * count, kLargestChunk)) {
    int64_t end = std::min(done + count, grid.programs);
    launch.run({done, end});
    done = end;
    spent = Clock::now() - start;
  }
  grid.next = done;
  noteSpeed(grid.kernel, done, spent);
}

/// This is never true of a kernel that may wait, because its speed is not recorded.
static bool looksSmall(const Grid &grid) {
  float each = grid.kernel.nanosecondsPerProgram.load(std::memory_order_relaxed);
  return each >= 0 && Nanoseconds(each * float(grid.programs)) < kWorthSharing;
}

static void runGrid(Launch &launch) {
  Grid &grid = launch.grid;
  if (grid.programs == 1)
    return grid.kernel.mayWait ? share(launch) : launch.run({0, 1});
  if (looksSmall(grid))
    tryAlone(launch);
  if (grid.isOver())
    return;
  grid.threads = threadCount();
  auto work = [](void *opaque, bool isLauncher) {
    auto *leader = static_cast<Launch *>(opaque);
    isLauncher ? lead(*leader) : help(leader->grid);
  };
  // A new thread inherits the mode, and OpenMP's threads go on to do the application's work.
  launch.floatMode.leave();
  runOnThreads(grid.threads, work, &launch);
}

const char *launch(Kernel &kernel, const int32_t *sizes, const uint64_t *arguments,
                   InterruptCheck interrupted, void *context) {
  if (std::min({sizes[0], sizes[1], sizes[2]}) < 0)
    return "a grid size is negative";
  int64_t programs = 0;
  if (__builtin_mul_overflow(int64_t(sizes[0]) * sizes[1], int64_t(sizes[2]), &programs))
    return "the grid has more than 2^63 programs";

  Grid grid{kernel, sizes, arguments, programs};
  Launch leader{grid, interrupted, context};
  if (programs > 0)
    runGrid(leader);
  flushPrints();
  return grid.failure.load();
}

} // namespace tilewright::runtime

void tw_runtime_fail(tilewright::runtime::Launch *launch, const char *message) {
  launch->grid.fail(message);
}

int32_t tw_runtime_poll(tilewright::runtime::Launch *launch) {
  launch->scheduler ? launch->scheduler->poll() : launch->checkInterrupt();
  return launch->grid.isInterrupted.load() ? 1 : 0;
}
