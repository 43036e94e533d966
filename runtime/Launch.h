// Running a grid of programs.

#pragma once

#include "KernelAbi.h"

#include <atomic>

namespace tilewright::runtime {

/// A compiled kernel, however it came to be in memory.
struct Kernel {
  KernelEntry entry = nullptr;
  int64_t scratchBytes = 0;
  /// Its programs may wait for one another, and so take turns: see Scheduler.h.
  bool mayWait = false;
  /// What a program took in the last launch, or negative before the first.
  std::atomic<float> nanosecondsPerProgram = -1;
};

/// Asked on the launching thread a few times a second. A nonzero answer ends the launch.
using InterruptCheck = int (*)(void *);

/// Runs every program of a grid, which has three `sizes`, and returns when all have ended. Programs
/// start in ascending order. Several threads may launch at once. Returns null, or why the launch
/// stopped; that text lives as long as the kernel.
const char *launch(Kernel &kernel, const int32_t *sizes, const uint64_t *arguments,
                   InterruptCheck interrupted = nullptr, void *context = nullptr);

} // namespace tilewright::runtime
