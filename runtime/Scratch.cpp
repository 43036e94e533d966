#include "Scratch.h"

#include <algorithm>
#include <bit>
#include <pthread.h>
#include <sys/mman.h>
#include <utility>

namespace tilewright::runtime {
namespace {

constexpr size_t kSmallestArena = size_t(1) << 20;

struct Arena {
  void *memory = nullptr;
  size_t size = 0;
};

thread_local Arena threadArena;

void release(void *opaque) {
  auto *arena = static_cast<Arena *>(opaque);
  if (arena->memory)
    munmap(arena->memory, arena->size);
  *arena = {};
}

/// Stands in for a destructor, which the C++ library would have to call.
void releaseWhenThreadEnds(Arena &arena) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t key;
  static bool hasKey = false;
  pthread_once(&once, [] { hasKey = pthread_key_create(&key, release) == 0; });
  if (hasKey)
    pthread_setspecific(key, &arena);
}

} // namespace

void *threadScratch(int64_t bytes) {
  Arena &arena = threadArena;
  if (size_t(bytes) <= arena.size)
    return arena.memory;
  release(&arena);
  // Pages cost nothing until they are touched, so rounding up is free and makes growth rare.
  size_t size = std::max(std::bit_ceil(size_t(bytes)), kSmallestArena);
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) {
    arena = {memory, size};
    releaseWhenThreadEnds(arena);
  }
  return arena.memory;
}

int callSparingScratch(int (*function)(void *), void *context) {
  Arena inUse = std::exchange(threadArena, {});
  int result = function(context);
  release(&threadArena);
  threadArena = inUse;
  return result;
}

} // namespace tilewright::runtime
