#include "Launch.h"

#include "Clock.h"
#include "Print.h"
#include "Scratch.h"
#include "Threads.h"
#include "Word.h"

#include <algorithm>
#include <pthread.h>
#include <utility>

namespace tilewright::runtime {

using Nanoseconds = std::chrono::duration<float, std::nano>;

/// Less work than this is over before other threads could help.
static constexpr Nanoseconds kWorthSharing = std::chrono::microseconds(15);
static constexpr auto kInterruptInterval = std::chrono::milliseconds(50);
/// The launching thread waits this long for the others before it risks being slow to wake.
static constexpr auto kLongestSpin = std::chrono::milliseconds(2);
/// A thread claims this fraction of its share of what is left, so that chunks shrink towards the
/// end of the grid and uneven programs balance.
static constexpr int64_t kChunksPerShare = 4;
static constexpr int64_t kLargestChunk = 1024;
/// Short programs end a launch only between chunks, so those grow from one program while they stay
/// this short.
static constexpr Nanoseconds kLongestChunk = std::chrono::milliseconds(50);
static constexpr int64_t kChunkGrowth = 32;

struct Launch {
  Kernel &kernel;
  const int32_t *grid;
  const uint64_t *arguments;
  InterruptCheck interrupted;
  void *context;
  int64_t programs;
  int threads = 1;
  pthread_t launcher = pthread_self();
  /// When the launching thread last asked `interrupted`, or first thought of it.
  Clock::time_point asked = {};
  std::atomic<bool> isInterrupted = false;
  std::atomic<const char *> failure = nullptr;
  /// The first unclaimed program, on a cache line of its own.
  alignas(64) std::atomic<int64_t> next = 0;
  /// How many threads besides the launching one may be in a program.
  Word helpers = {};

  void fail(const char *message) {
    const char *none = nullptr;
    failure.compare_exchange_strong(none, message);
  }

  bool isOver() const { return failure.load() != nullptr || next.load() == programs; }

  /// For the launching thread.
  void listen() {
    if (!interrupted || isInterrupted.load())
      return;
    Clock::time_point now = Clock::now();
    if (asked == Clock::time_point())
      asked = now;
    if (now - asked < kInterruptInterval)
      return;
    asked = now;
    if (callSparingScratch(interrupted, context) == 0)
      return;
    fail("the launch was interrupted");
    isInterrupted = true;
  }

  /// A failure leaves other programs to finish, unless they may be waiting for the one that failed.
  bool poll(bool isOpenEnded) {
    if (pthread_equal(launcher, pthread_self()))
      listen();
    return isInterrupted.load() || (isOpenEnded && kernel.mayWait && failure.load());
  }

  void run(int64_t begin, int64_t end) {
    void *scratch = threadScratch(kernel.scratchBytes);
    if (!scratch && kernel.scratchBytes > 0)
      fail("no memory for the kernel's temporary blocks");
    else if (kernel.entry(arguments, grid, begin, end, scratch, this) != 0)
      fail("a program failed");
  }

  /// Claims and runs the next programs. Returns how many: 0 once the launch is over.
  int64_t runChunk(int64_t most) {
    int64_t begin = next.load(), count = 0;
    do {
      if (begin == programs || failure.load())
        return 0;
      count = std::clamp<int64_t>((programs - begin) / (kChunksPerShare * threads), 1, most);
    } while (!next.compare_exchange_weak(begin, begin + count));
    run(begin, begin + count);
    return count;
  }

  void noteSpeed(int64_t done, Nanoseconds time) {
    if (done > 0)
      kernel.nanosecondsPerProgram.store(time.count() / float(done), std::memory_order_relaxed);
  }

  /// One thread's part of the grid.
  void share(bool isLauncher) {
    Clock::time_point start = Clock::now(), now = start;
    int64_t done = 0, most = 1;
    while (int64_t count = runChunk(most)) {
      done += count;
      Clock::time_point before = std::exchange(now, Clock::now());
      float growth = std::min(kLongestChunk / (now - before + Nanoseconds(1)), float(kChunkGrowth));
      most = std::clamp<int64_t>(int64_t(growth * float(count)), 1, kLargestChunk);
      if (isLauncher)
        listen();
    }
    noteSpeed(done, now - start);
  }

  void help() {
    ++helpers;
    share(/*isLauncher=*/false);
    if (--helpers == 0)
      helpers.wake();
  }

  /// The pool would wait for the helpers too, but could not listen meanwhile.
  void lead() {
    share(/*isLauncher=*/true);
    for (int32_t left = helpers.load(); interrupted && left > 0;) {
      int32_t seen = helpers.spin(left, kLongestSpin);
      left = seen != left ? seen : helpers.sleep(left, kInterruptInterval);
      listen();
    }
  }

  /// Runs a grid that looks small on this thread. That guess comes from a launch with other
  /// arguments, so chunks start at one program and time is limited.
  void tryAlone() {
    Clock::time_point start = Clock::now();
    Nanoseconds spent{};
    int64_t done = 0;
    for (int64_t count = 1; done < programs && !failure.load() && spent < 2 * kWorthSharing;
         count *= 4) {
      int64_t end = std::min(done + count, programs);
      run(done, end);
      done = end;
      spent = Clock::now() - start;
    }
    next = done;
    noteSpeed(done, spent);
  }

  bool looksSmall() const {
    float each = kernel.nanosecondsPerProgram.load(std::memory_order_relaxed);
    return !kernel.mayWait && each >= 0 && Nanoseconds(each * float(programs)) < kWorthSharing;
  }

  void runGrid() {
    if (looksSmall())
      tryAlone();
    if (isOver())
      return;
    threads = threadCount();
    auto work = [](void *opaque, bool isLauncher) {
      auto *self = static_cast<Launch *>(opaque);
      isLauncher ? self->lead() : self->help();
    };
    runOnThreads(threads, work, this, /*needsCompany=*/kernel.mayWait);
  }
};

const char *launch(Kernel &kernel, const int32_t *grid, const uint64_t *arguments,
                   InterruptCheck interrupted, void *context) {
  if (std::min({grid[0], grid[1], grid[2]}) < 0)
    return "a grid size is negative";
  int64_t programs = 0;
  if (__builtin_mul_overflow(int64_t(grid[0]) * grid[1], int64_t(grid[2]), &programs))
    return "the grid has more than 2^63 programs";

  Launch state{kernel, grid, arguments, interrupted, context, programs};
  if (programs == 1)
    state.run(0, 1);
  else if (programs > 1)
    state.runGrid();
  flushPrints();
  return state.failure.load();
}

} // namespace tilewright::runtime

void tw_runtime_fail(tilewright::runtime::Launch *launch, const char *message) {
  launch->fail(message);
}

int32_t tw_runtime_poll(tilewright::runtime::Launch *launch, int32_t isOpenEnded) {
  return launch->poll(isOpenEnded != 0) ? 1 : 0;
}
