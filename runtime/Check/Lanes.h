// Races between the lanes of one program. On a GPU they are threads, and run in no order.

#pragma once

#include "Check/CheckAbi.h"

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

namespace tilewright::check {

struct LanePair {
  size_t first, second;
};

/// Two lanes of a store with one address and unequal values, each of `bytes` bytes.
std::optional<LanePair> findClash(std::span<const uint64_t> addresses, const char *values,
                                  size_t bytes);

/// What each running program has stored since its last barrier.
class Unsynchronized {
public:
  struct Store {
    uint32_t site;
    size_t lane;
  };

  void clear(const Program &program);
  void add(const Program &program, uint32_t site, std::span<const uint64_t> addresses);
  /// A lane of a load that reads what a lane at another place in its block has stored.
  std::optional<std::pair<size_t, Store>> find(const Program &program,
                                               std::span<const uint64_t> addresses);

private:
  std::unordered_map<uint64_t, Store> &storesOf(const Program &program);

  std::mutex lock;
  /// A later program takes over the memory of one that has ended, and so its entry.
  std::map<const Program *, std::unordered_map<uint64_t, Store>> stores;
};

} // namespace tilewright::check
