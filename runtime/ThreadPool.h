#pragma once

#include "Futex.h"
#include "Threads.h"

namespace tilewright::runtime {

/// Threads that share one job at a time. The caller never waits for a worker to wake up: when its
/// own part ends, it admits no more workers, and waits only for those that have started. The
/// threads never end, so a pool that has run must not be destroyed.
class ThreadPool {
public:
  /// See `runOnThreads`. A caller that finds the pool taken works alone.
  void run(int threads, Work work, void *context);

private:
  void grow(int wanted);
  void serve();
  bool enter();

  std::atomic<bool> isTaken = false;
  int workers = 0;
  Work currentWork = nullptr;
  void *currentContext = nullptr;
  /// Counts pieces of work. Idle workers wait for it to change.
  alignas(64) Futex round;
  /// How many more workers may join the job, and how many have yet to finish it.
  std::atomic<int> vacancies = 0;
  Futex unfinished;
};

} // namespace tilewright::runtime
