// One mapping holds a guard, the stack, the `Fiber` itself and the extra memory, in that order.

#include "Fiber.h"

#include <new>
#include <sys/mman.h>

namespace tilewright::runtime {

/// A kernel keeps its blocks in scratch memory, and Python's signal handlers never run on a fiber.
static constexpr size_t kGuardBytes = 64 << 10, kStackBytes = 448 << 10;
static constexpr size_t kOwnBytes = (sizeof(Fiber) + 4095) / 4096 * 4096;

Fiber *Fiber::create(size_t extraBytes) {
  size_t bytes = kGuardBytes + kStackBytes + kOwnBytes + extraBytes;
  void *memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    return nullptr;
  if (mprotect(memory, kGuardBytes, PROT_NONE) != 0) {
    munmap(memory, bytes);
    return nullptr;
  }
  auto *fiber = new (static_cast<char *>(memory) + kGuardBytes + kStackBytes) Fiber;
  fiber->mappedBytes = bytes;
  return fiber;
}

void Fiber::destroy() {
  munmap(reinterpret_cast<char *>(this) - kStackBytes - kGuardBytes, mappedBytes);
}

void *Fiber::extra() { return reinterpret_cast<char *>(this) + kOwnBytes; }

void Fiber::prepare(void (*function)(void *), void *context) {
  getcontext(&inside);
  inside.uc_stack.ss_sp = reinterpret_cast<char *>(this) - kStackBytes;
  inside.uc_stack.ss_size = kStackBytes;
  inside.uc_link = &outside;
  // On x86-64 and AArch64, glibc passes whole registers.
  makecontext(&inside, reinterpret_cast<void (*)()>(function), 1, context);
}

} // namespace tilewright::runtime
