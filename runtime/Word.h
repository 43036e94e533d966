#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tilewright::runtime {

/// A number whose changes other threads can wait for.
class Word : public std::atomic<int32_t> {
public:
  using atomic::operator=;
  constexpr Word() : atomic(0) {}

  /// Spins and then sleeps. Returns the first value seen that differs from `old`.
  int32_t awaitChange(int32_t old);
  /// The halves of that. Each returns `old` if its time, which is under a second, runs out.
  int32_t spin(int32_t old, std::chrono::nanoseconds time);
  int32_t sleep(int32_t old, std::chrono::nanoseconds time);
  /// To be called after a change. Costs no system call unless a thread sleeps.
  void wake();

private:
  int32_t sleep(int32_t old, const timespec *time);

  std::atomic<int> sleepers = 0;
};

} // namespace tilewright::runtime
