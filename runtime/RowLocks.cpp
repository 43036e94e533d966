// The locks behind `tw.lock`. Each guards every page whose number it shares, modulo their count.

#include "RowLocks.h"

#include "Grid.h"
#include "Sharing.h"

#include <algorithm>
#include <memory>
#include <pthread.h>
#include <utility>

namespace tilewright::runtime {
namespace {

constexpr uint64_t kPageBytes = 4096, kLocks = 256;

struct alignas(64) RowLock {
  Futex isHeld;
};

RowLock rowLocks[kLocks];
/// A span counts itself and then looks at the locks, and a lock is taken before this is read. So at
/// least one of the two sees the other.
alignas(64) std::atomic<int32_t> lockFreeSpans = 0;
/// Spares most processes the look at every lock.
alignas(64) std::atomic<bool> hasEverLocked = false;

/// The threads that held them do not exist in a child.
[[maybe_unused]] const int rowLocksAfterFork = pthread_atfork(nullptr, nullptr, [] {
  for (RowLock &lock : rowLocks)
    std::construct_at(&lock);
  lockFreeSpans = 0;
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

void LockFreeSpan::begin() {
  if (std::exchange(hasBegun, true))
    return;
  ++lockFreeSpans;
  if (!hasEverLocked.load())
    return;
  for (RowLock &lock : rowLocks)
    if (lock.isHeld.load() != 0)
      lock.isHeld.awaitChange(1);
}

LockFreeSpan::~LockFreeSpan() {
  if (hasBegun)
    --lockFreeSpans;
}

} // namespace tilewright::runtime

using namespace tilewright::runtime;

void tw_runtime_begin_lock_free(Launch *launch) { launch->lockFreeSpan.begin(); }

int32_t tw_runtime_lock(Launch *launch, int32_t buffer, uint64_t first, uint64_t last,
                        int32_t isFirstLive, uint64_t later) {
  if (!hasEverLocked.load())
    hasEverLocked = true;
  // Another core is likely to have held that lock last.
  forLocksOf(later, later, [](Futex &isHeld) { __builtin_prefetch(&isHeld, /*rw=*/1); });
  forLocksOf(first, last, [](Futex &isHeld) {
    while (isHeld.exchange(1) != 0)
      isHeld.awaitChange(1);
  });
  // Another process, or another mapping in this one, would take other locks.
  uint32_t bit = 1U << buffer;
  if (!(launch->knownBuffers & bit) && isFirstLive) {
    launch->knownBuffers |= bit;
    launch->privateBuffers |= isPrivateMemory(first) ? bit : 0;
  }
  return (launch->privateBuffers & bit) && lockFreeSpans.load() == 0 ? 1 : 0;
}

void tw_runtime_unlock(uint64_t first, uint64_t last) {
  forLocksOf(first, last, [](Futex &isHeld) {
    isHeld = 0;
    isHeld.wake();
  });
}
