#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

namespace tilewright::check {

/// The memory of this process, as it is when first asked about. It is all that can be known about
/// a pointer that comes from no argument.
class Mappings {
public:
  /// Also true if the system does not say.
  bool allows(uint64_t address, uint64_t bytes, bool isWrite);

private:
  struct Range {
    uint64_t begin, end;
  };
  void read();

  std::once_flag once;
  /// The ranges are in ascending order, and no two are adjacent.
  std::vector<Range> readable, writable;
};

} // namespace tilewright::check
