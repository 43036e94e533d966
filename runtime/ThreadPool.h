#pragma once

#include "Threads.h"

#include <atomic>
#include <cstdint>

namespace tilewright::runtime {

/// A number whose changes other threads can wait for.
class Word : public std::atomic<int32_t> {
public:
  using atomic::operator=;
  constexpr Word() : atomic(0) {}

  /// Spins and then sleeps. Returns the first value seen that differs from `old`.
  int32_t awaitChange(int32_t old);
  /// To be called after a change. Costs no system call unless a thread sleeps.
  void wake();

private:
  std::atomic<int> sleepers = 0;
};

/// Threads that join one piece of work at a time. The caller never waits for one to wake up: it
/// closes the door when its own part ends, and waits only for those that came in.
/// The threads never end, so a pool that has run must not be destroyed.
class ThreadPool {
public:
  /// See `runOnThreads`. A caller that finds the pool taken works alone, unless it `needsCompany`.
  void run(int threads, Work work, void *context, bool needsCompany);

private:
  void grow(int wanted);
  void serve();
  bool enter();

  Word isTaken;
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
