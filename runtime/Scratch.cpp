#include "Scratch.h"

#include <algorithm>
#include <bit>
#include <sys/mman.h>

namespace tilewright::runtime {
namespace {

class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() { release(); }

  void *reserve(size_t bytes) {
    if (bytes <= size)
      return memory;
    release();
    // Pages cost nothing until they are touched, so rounding up is free and makes growth rare.
    size_t wanted = std::max(std::bit_ceil(bytes), kSmallest);
    void *mapped =
        mmap(nullptr, wanted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped != MAP_FAILED) {
      memory = mapped;
      size = wanted;
    }
    return memory;
  }

private:
  static constexpr size_t kSmallest = size_t(1) << 20;

  void release() {
    if (memory)
      munmap(memory, size);
    memory = nullptr;
    size = 0;
  }

  void *memory = nullptr;
  size_t size = 0;
};

} // namespace

void *threadScratch(int64_t bytes) {
  thread_local Arena arena;
  return arena.reserve(bytes);
}

} // namespace tilewright::runtime
