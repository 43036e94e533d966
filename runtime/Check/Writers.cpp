#include "Check/Writers.h"

#include <bit>
#include <cstdlib>
#include <utility>

namespace tilewright::check {

/// For each store of the kernel, the program's present writer, or 0.
static std::span<uint32_t> writersOf(Program &program) {
  return {reinterpret_cast<uint32_t *>(&program + 1), program.sites->stores};
}

/// What `slot` points to, which is made of `bytes` zeros if need be. Null if memory runs out.
static void *child(void *&slot, size_t bytes) {
  std::atomic_ref shared(slot);
  void *present = shared.load(std::memory_order_acquire);
  if (present)
    return present;
  void *fresh = std::calloc(1, bytes);
  if (shared.compare_exchange_strong(present, fresh))
    return fresh;
  std::free(fresh);
  return present;
}

uint32_t *Writers::leaf(uint64_t number) {
  void **slot = &root;
  for (unsigned level = kLevels; level-- > 0;) {
    auto **node = static_cast<void **>(child(*slot, sizeof(void *) << kNodeBits));
    if (!node)
      return nullptr;
    slot = node + (number >> (level * kNodeBits)) % (1U << kNodeBits);
  }
  return static_cast<uint32_t *>(child(*slot, sizeof(uint32_t) << kLeafBits));
}

void Writers::freeTree(void *node, unsigned levels) {
  if (node && levels > 0)
    for (void *below : std::span(static_cast<void **>(node), 1U << kNodeBits))
      if (below)
        freeTree(below, levels - 1);
  std::free(node);
}

Writers::~Writers() { freeTree(root, kLevels); }

uint32_t Writers::add(const Writer &writer) {
  std::scoped_lock guard(lock);
  if (writers.size() == kMostWriters)
    return 0;
  writers.push_back(writer);
  return writers.size();
}

Writer Writers::find(uint32_t number) {
  std::scoped_lock guard(lock);
  return writers[number - 1];
}

void Writers::release(Program &program) {
  for (uint32_t &number : writersOf(program)) {
    if (number == 0)
      continue;
    std::scoped_lock guard(lock);
    writers[std::exchange(number, 0) - 1].isReleased = true;
  }
}

Writers::Outcome Writers::store(Program &program, uint32_t site,
                                std::span<const uint64_t> addresses) {
  const Sites &sites = *program.sites;
  Writer self{std::to_array(program.id), site};
  uint32_t &present = writersOf(program)[sites[site].number];
  if (present == 0 && (present = add(self)) == 0)
    return {Outcome::NoMemory};

  const uint32_t own = present;
  const unsigned shift = std::countr_zero(sites.granuleBytes);
  const uint64_t granules = sites[site].elementBytes >> shift;
  uint32_t *cells = nullptr, excused = own;
  uint64_t leafNumber = UINT64_MAX;
  for (size_t lane = 0; lane < addresses.size(); ++lane) {
    if (addresses[lane] == kDeadLane)
      continue;
    for (uint64_t cell = addresses[lane] >> shift, end = cell + granules; cell != end; ++cell) {
      if (cell >> kLeafBits != leafNumber && !(cells = leaf(leafNumber = cell >> kLeafBits)))
        return {Outcome::NoMemory};
      uint32_t last = std::atomic_ref(cells[cell % (1U << kLeafBits)]).exchange(own);
      if (last == 0 || last == own || last == excused)
        continue;
      Writer rival = find(last);
      if (rival.program != self.program && !(rival.isReleased && program.hasAcquired))
        return {Outcome::Race, lane, rival};
      excused = last;
    }
  }
  return {};
}

} // namespace tilewright::check
