// The tiles of one matmul operand that a thread keeps for its later programs.
//
// Keys enter a ring in the order in which they are first asked for, and the oldest gives way. Each
// place in the ring has a slot for its tile. Filling slots that nobody reads again would only
// empty the caches, so new tiles share one spare slot until some key has come twice.

#include "Grid.h"

#include <algorithm>
#include <utility>

namespace tilewright::runtime {
namespace {

constexpr uint32_t kHashBits = 12;

struct Directory {
  /// How many places are in use, the one for the next new key, and the one that was last asked for.
  int32_t used, next, last;
  /// Keys have lately come twice.
  bool keepsAll;
  /// The newest place of each hash. This is only a hint, so it needs no initial value.
  uint16_t hints[1 << kHashBits];
  struct Place {
    bool isFilled, cameTwice;
  } places[kMostKeptTiles];
  int32_t keys[kMostKeptTiles * kLongestTileKey];
};
static_assert(sizeof(Directory) <= kTileDirectoryBytes);

uint32_t hashOf(const int32_t *key, int32_t words) {
  uint32_t hash = 0;
  for (int32_t word = 0; word < words; ++word)
    hash = (hash ^ hash >> 15 ^ uint32_t(key[word])) * 0x9e3779b1;
  return hash >> (32 - kHashBits);
}

/// The place of `key`, which is added if it is new.
int32_t placeOf(Directory &ring, int32_t slots, const int32_t *key, int32_t words) {
  auto keyAt = [&](int32_t place) { return ring.keys + ptrdiff_t(place) * words; };
  auto comesAgain = [&](int32_t place) {
    if (place >= ring.used || std::mismatch(key, key + words, keyAt(place)).first != key + words)
      return false;
    ring.places[place].cameTwice = ring.keepsAll = true;
    return true;
  };
  // A loop asks for its tiles in the same order each time, so few lookups need the hint.
  if (comesAgain(ring.last + 1))
    return ring.last + 1;
  uint16_t &hint = ring.hints[hashOf(key, words)];
  if (comesAgain(hint))
    return hint;

  int32_t place = ring.next;
  if (place < ring.used && !ring.places[place].cameTwice)
    ring.keepsAll = false;
  ring.used = std::max(ring.used, place + 1);
  ring.next = place + 1 < slots ? place + 1 : 0;
  ring.places[place] = {};
  std::copy_n(key, words, keyAt(place));
  hint = uint16_t(place);
  return place;
}

} // namespace
} // namespace tilewright::runtime

int32_t tw_runtime_recall(tilewright::runtime::Launch *launch, int32_t pool, void *directory,
                          int32_t slots, const int32_t *key, int32_t words) {
  using namespace tilewright::runtime;
  auto &ring = *static_cast<Directory *>(directory);
  if ((launch->startedPools >> pool & 1) == 0) {
    launch->startedPools |= uint32_t(1) << pool;
    ring.used = ring.next = ring.last = 0;
    ring.keepsAll = false;
  }
  ring.last = placeOf(ring, slots, key, words);
  if (!ring.keepsAll)
    return 0;
  bool wasFilled = std::exchange(ring.places[ring.last].isFilled, true);
  return 2 * (ring.last + 1) + (wasFilled ? 1 : 0);
}
