#include "Clock.h"

#include "KernelAbi.h"

int64_t tw_runtime_nanoseconds() {
  return tilewright::runtime::Clock::now().time_since_epoch().count();
}
