#pragma once

#include <cstdint>
#include <cstring>

namespace tilewright::runtime {

/// Tells whether an iteration of a program's waiting loops repeats an earlier one, from the values
/// that control the loop. See lib/CPU/Grid/Waits.h.
///
/// Each iteration sets one bit in a hash table, which finds cycles of up to `kLongestCycle`
/// iterations. A new iteration is mistaken for an old one at most one time in eight, so no decision
/// rests on fewer than a dozen in a row.
class CycleDetector {
public:
  void observe(const char *value, int64_t bytes) {
    for (uint32_t word = 0; bytes >= 4; value += 4, bytes -= 4) {
      std::memcpy(&word, value, 4);
      mix(word);
    }
    for (; bytes > 0; --bytes)
      mix(*value++);
  }

  /// Makes every later iteration differ from all earlier ones.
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
