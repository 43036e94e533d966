#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tilewright::runtime {

/// An atomic integer that threads can wait on until it changes.
class Futex : public std::atomic<int32_t> {
public:
  using atomic::operator=;
  constexpr Futex() : atomic(0) {}

  /// Spins and then sleeps. Returns the first value seen that differs from `old`.
  int32_t awaitChange(int32_t old);
  /// These only spin, or only sleep. Each returns `old` if `time` runs out, which must be less than
  /// a second.
  int32_t spin(int32_t old, std::chrono::nanoseconds time);
  int32_t sleep(int32_t old, std::chrono::nanoseconds time);
  /// To be called after a change. Costs no system call unless a thread sleeps.
  void wake();

private:
  int32_t sleep(int32_t old, const timespec *time);

  std::atomic<int> sleepers = 0;
};

} // namespace tilewright::runtime
