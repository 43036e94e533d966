#include "Scratch.h"

#include "ThreadSlot.h"

#include <algorithm>
#include <bit>
#include <sys/mman.h>

namespace tilewright::runtime {
namespace {

constexpr size_t kSmallestArena = size_t(1) << 20;

/// The first page of a mapping. `size` bytes follow it.
struct alignas(4096) Arena {
  size_t size;
};

void *map(size_t bytes) {
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void release(void *arena) {
  if (arena)
    munmap(arena, sizeof(Arena) + static_cast<Arena *>(arena)->size);
}

using ThreadArena = ThreadSlot<Arena, release>;

} // namespace

void *threadScratch(int64_t bytes) {
  if (bytes == 0)
    return nullptr;
  auto *arena = static_cast<Arena *>(ThreadArena::get());
  if (arena && size_t(bytes) <= arena->size)
    return arena + 1;
  release(arena);
  // Pages cost nothing until they are touched, so rounding up is free and makes growth rare.
  size_t size = std::max(std::bit_ceil(size_t(bytes)), kSmallestArena);
  if ((arena = static_cast<Arena *>(map(sizeof(Arena) + size))))
    arena->size = size;
  if (ThreadArena::set(arena) && arena)
    return arena + 1;
  release(arena);
  return nullptr;
}

int callSparingScratch(int (*function)(void *), void *context) {
  void *inUse = ThreadArena::get();
  ThreadArena::set(nullptr);
  int result = function(context);
  release(ThreadArena::get());
  ThreadArena::set(inUse);
  return result;
}

bool hasRoomFor(size_t bytes) {
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

} // namespace tilewright::runtime
