#pragma once

#include <chrono>
#include <ctime>

namespace tilewright::runtime {

/// `std::chrono::steady_clock`, whose `now` would need the C++ library.
struct Clock {
  using time_point = std::chrono::time_point<Clock, std::chrono::nanoseconds>;

  static time_point now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time_point(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
  }
};

} // namespace tilewright::runtime
