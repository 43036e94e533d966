#include "Sharing.h"

#include <fcntl.h>
#include <unistd.h>

namespace tilewright::runtime {

/// Bits of an entry of the page map.
static constexpr uint64_t kIsMappedOnce = 1ULL << 56, kIsFileOrShared = 1ULL << 61;

bool isPrivateMemory(uint64_t address) {
  // Until it is written, a page has no memory, or shares it with the parent of a `fork`.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): kernels compute addresses as integers.
  __atomic_fetch_or(reinterpret_cast<volatile uint8_t *>(address), 0, __ATOMIC_RELAXED);
  // A descriptor that stayed open would speak of that parent.
  int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return false;
  uint64_t entry = 0;
  auto place = static_cast<off_t>(address / getpagesize() * sizeof entry);
  bool isRead = pread(file, &entry, sizeof entry, place) == sizeof entry;
  close(file);
  return isRead && (entry & (kIsMappedOnce | kIsFileOrShared)) == kIsMappedOnce;
}

} // namespace tilewright::runtime
