#pragma once

#include "Threads.h"
#include "Word.h"

namespace tilewright::runtime {

/// Threads that join one piece of work at a time. The caller never waits for one to wake up: it
/// closes the door when its own part ends, and waits only for those that came in.
/// The threads never end, so a pool that has run must not be destroyed.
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
  alignas(64) Word round;
  /// How many more workers may come in, and how many that did have not finished.
  std::atomic<int> freeSeats = 0;
  Word unfinished;
};

} // namespace tilewright::runtime
