#pragma once

#include <cstdint>
#include <cstring>

namespace tilewright::runtime {

/// What has steered the recent trips of one program's waiting loops: see lib/CPU/Grid/Waits.h.
///
/// Trips are kept as bits in a hash table, so cycles of up to `kLongestCycle` trips are recognized.
/// A new trip passes for an old one at most one time in eight, which is why no decision rests on
/// fewer than a dozen trips in a row.
class History {
public:
  void observe(const char *value, int64_t bytes) {
    for (uint32_t word = 0; bytes >= 4; value += 4, bytes -= 4) {
      std::memcpy(&word, value, 4);
      mix(word);
    }
    for (; bytes > 0; --bytes)
      mix(*value++);
  }

  /// No later trip is like an earlier one.
  void advance() { mix(++epoch); }

  /// Whether the trip that has just ended, in the loop that `site` stands for, was new.
  bool endTrip(const void *site) {
    mix(reinterpret_cast<uintptr_t>(site));
    uint64_t place = digest % kBits, bit = uint64_t(1) << (place % 64);
    digest = epoch * kMultiplier;
    if (known == kLongestCycle) {
      std::memset(seen, 0, sizeof seen);
      known = 0;
    }
    if (seen[place / 64] & bit)
      return false;
    seen[place / 64] |= bit;
    ++known;
    return true;
  }

private:
  static constexpr int kLongestCycle = 2048, kBits = 8 * kLongestCycle;
  static constexpr uint64_t kMultiplier = 0x9E37'79B9'7F4A'7C15;

  void mix(uint64_t word) {
    digest = (digest ^ word) * kMultiplier;
    digest ^= digest >> 32;
  }

  uint64_t digest = 0, epoch = 0;
  /// The table starts out as if full, so that a program that never waits does not clear it.
  int known = kLongestCycle;
  uint64_t seen[kBits / 64];
};

} // namespace tilewright::runtime
