// The locks behind `tw.lock`. Each guards every page whose number it shares, modulo their count.

#include "Futex.h"
#include "KernelAbi.h"

#include <algorithm>
#include <memory>
#include <pthread.h>

namespace tilewright::runtime {
namespace {

constexpr uint64_t kPageBytes = 4096, kLocks = 256;

struct alignas(64) RowLock {
  Futex isHeld;
};

RowLock rowLocks[kLocks];

/// The threads that held them do not exist in a child.
[[maybe_unused]] const int rowLocksAfterFork = pthread_atfork(nullptr, nullptr, [] {
  for (RowLock &lock : rowLocks)
    std::construct_at(&lock);
});

/// In ascending order, so that no two threads wait for each other.
template <typename Visit>
void forLocksOf(uint64_t first, uint64_t last, Visit visit) {
  uint64_t begin = first / kPageBytes % kLocks;
  uint64_t end = begin + 1 + std::min(last / kPageBytes - first / kPageBytes, kLocks - 1);
  for (uint64_t index = kLocks; index < end; ++index)
    visit(rowLocks[index - kLocks].isHeld);
  for (uint64_t index = begin; index < std::min(end, kLocks); ++index)
    visit(rowLocks[index].isHeld);
}

} // namespace
} // namespace tilewright::runtime

using tilewright::runtime::forLocksOf, tilewright::runtime::Futex;

void tw_runtime_lock(uint64_t first, uint64_t last, uint64_t later) {
  // Another core is likely to have held that lock last.
  forLocksOf(later, later, [](Futex &isHeld) { __builtin_prefetch(&isHeld, /*rw=*/1); });
  forLocksOf(first, last, [](Futex &isHeld) {
    while (isHeld.exchange(1) != 0)
      isHeld.awaitChange(1);
  });
}

void tw_runtime_unlock(uint64_t first, uint64_t last) {
  forLocksOf(first, last, [](Futex &isHeld) {
    isHeld = 0;
    isHeld.wake();
  });
}
