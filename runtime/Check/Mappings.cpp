#include "Check/Mappings.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace tilewright::check {

void Mappings::read() {
  std::FILE *file = std::fopen("/proc/self/maps", "re");
  if (!file)
    return;
  Range range{};
  auto addTo = [&](std::vector<Range> &ranges) {
    if (!ranges.empty() && ranges.back().end == range.begin)
      ranges.back().end = range.end;
    else
      ranges.push_back(range);
  };
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the system wrote the numbers.
  for (char rights[2]; std::fscanf(file, "%" SCNx64 "-%" SCNx64 " %2c%*[^\n]", &range.begin,
                                   &range.end, rights) == 3;) {
    if (rights[0] == 'r')
      addTo(readable);
    if (rights[1] == 'w')
      addTo(writable);
  }
  std::fclose(file);
}

bool Mappings::allows(uint64_t address, uint64_t bytes, bool isWrite) {
  std::call_once(once, [this] { read(); });
  const std::vector<Range> &ranges = isWrite ? writable : readable;
  auto range = std::ranges::upper_bound(ranges, address, {}, &Range::end);
  return ranges.empty() ||
         (range != ranges.end() && range->begin <= address && bytes <= range->end - address);
}

} // namespace tilewright::check
