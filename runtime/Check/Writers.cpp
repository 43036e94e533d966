#include "Check/Writers.h"

#include <bit>
#include <utility>

namespace tilewright::check {

static constexpr uint64_t kCellsPerPage = SparseArray<uint32_t>::kPageSize;

/// For each store of the kernel, the program's present writer: 0 before its first, and `kListed`
/// after a release.
static std::span<uint32_t> writersOf(Program &program) {
  return {reinterpret_cast<uint32_t *>(&program + 1), program.sites->stores};
}

uint32_t Writers::add(const Program &program, uint32_t site, bool isFirst) {
  const Sites &sites = *program.sites;
  const int32_t *grid = program.grid;
  uint64_t place = (uint64_t(program.id[2]) * grid[1] + program.id[1]) * grid[0] + program.id[0];
  if (isFirst && place < (kListed - 1) / sites.stores)
    return 1 + place * sites.stores + sites[site].number;
  uint64_t index = ++listedCount;
  Writer *entry = index < kListed ? listed.make(index) : nullptr;
  if (!entry)
    return 0;
  *entry = {std::to_array(program.id), site};
  return kListed + index;
}

Writer Writers::find(const Program &asker, uint32_t number) {
  if (number > kListed)
    return *listed.find(number - kListed);
  const Sites &sites = *asker.sites;
  const int32_t *grid = asker.grid;
  auto place = static_cast<int32_t>((number - 1) / sites.stores);
  uint32_t site = 0;
  while (sites[site].action != Action::Store || sites[site].elementBytes == 0 ||
         sites[site].number != (number - 1) % sites.stores)
    ++site;
  return {{place % grid[0], place / grid[0] % grid[1], place / grid[0] / grid[1]}, site};
}

bool Writers::release(Program &program) {
  for (uint32_t &number : writersOf(program)) {
    if (number == 0 || number == kListed)
      continue;
    uint8_t *bits = released.make(number / 8);
    if (!bits)
      return false;
    std::atomic_ref(*bits) |= 1U << std::exchange(number, kListed) % 8;
  }
  return true;
}

bool Writers::mayFollow(const Program &program, uint32_t number) {
  uint8_t *bits = program.hasAcquired ? released.find(number / 8) : nullptr;
  return (bits && std::atomic_ref(*bits).load() & 1U << number % 8) ||
         find(program, number).program == std::to_array(program.id);
}

Writers::Outcome Writers::search(const Program &program, uint64_t bytes,
                                 std::span<const uint64_t> addresses, unsigned shift) {
  uint32_t *cells = nullptr, excused = 0;
  uint64_t page = UINT64_MAX;
  for (size_t lane = 0; lane < addresses.size(); ++lane) {
    if (addresses[lane] == kDeadLane)
      continue;
    for (uint64_t cell = addresses[lane] >> shift; cell <= (addresses[lane] + bytes - 1) >> shift;
         ++cell) {
      if (std::exchange(page, cell / kCellsPerPage) != cell / kCellsPerPage)
        cells = shadows[shift].find(page * kCellsPerPage);
      uint32_t last = cells ? std::atomic_ref(cells[cell % kCellsPerPage]).load() : 0;
      if (last != 0 && std::exchange(excused, last) != last && !mayFollow(program, last))
        return {Outcome::Race, lane, find(program, last)};
    }
  }
  return {};
}

Writers::Outcome Writers::store(Program &program, uint32_t site,
                                std::span<const uint64_t> addresses) {
  const Sites &sites = *program.sites;
  uint32_t &present = writersOf(program)[sites[site].number];
  if ((present == 0 || present == kListed) && (present = add(program, site, present == 0)) == 0)
    return {Outcome::NoMemory};

  const uint32_t own = present, bytes = sites[site].elementBytes;
  const unsigned shift = std::countr_zero(bytes);
  if (!(widths.load() & bytes))
    widths |= bytes;
  uint32_t *cells = nullptr, excused = own;
  uint64_t page = UINT64_MAX;
  for (size_t lane = 0; lane < addresses.size(); ++lane) {
    if (addresses[lane] == kDeadLane)
      continue;
    uint64_t cell = addresses[lane] >> shift;
    if (std::exchange(page, cell / kCellsPerPage) != cell / kCellsPerPage &&
        !(cells = shadows[shift].make(page * kCellsPerPage)))
      return {Outcome::NoMemory};
    uint32_t last = std::atomic_ref(cells[cell % kCellsPerPage]).exchange(own);
    if (last != 0 && last != own && std::exchange(excused, last) != last &&
        !mayFollow(program, last))
      return {Outcome::Race, lane, find(program, last)};
  }
  // Each store marks its own shadow before it reads the others. So if two race, at least one of
  // them sees both marks.
  for (uint32_t others = widths.load() & ~bytes; others != 0; others &= others - 1)
    if (Outcome outcome = search(program, bytes, addresses, std::countr_zero(others));
        outcome.verdict != Outcome::Fine)
      return outcome;
  return {};
}

} // namespace tilewright::check
