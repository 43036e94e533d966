#include "Futex.h"

#include "Clock.h"
#include "Processor.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tilewright::runtime {

/// Long enough to bridge the gap between launches in a Python loop.
static constexpr auto kSpinTime = std::chrono::microseconds(200);

int32_t Futex::awaitChange(int32_t old) {
  int32_t value = spin(old, kSpinTime);
  while (value == old)
    value = sleep(old, nullptr);
  return value;
}

int32_t Futex::spin(int32_t old, std::chrono::nanoseconds time) {
  Clock::time_point deadline = Clock::now() + time;
  int32_t value = load();
  for (; value == old && Clock::now() < deadline; value = load())
    relax();
  return value;
}

int32_t Futex::sleep(int32_t old, std::chrono::nanoseconds time) {
  timespec limit{0, time.count()};
  return sleep(old, &limit);
}

int32_t Futex::sleep(int32_t old, const timespec *time) {
  ++sleepers;
  syscall(SYS_futex, static_cast<atomic *>(this), FUTEX_WAIT_PRIVATE, old, time);
  --sleepers;
  return load();
}

void Futex::wake() {
  if (sleepers > 0)
    syscall(SYS_futex, static_cast<atomic *>(this), FUTEX_WAKE_PRIVATE, INT32_MAX);
}

} // namespace tilewright::runtime
