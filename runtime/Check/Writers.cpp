#include "Check/Writers.h"

#include <bit>
#include <cstring>
#include <thread>
#include <utility>

namespace tilewright::check {

static constexpr uint64_t kCellsPerPage = SparseArray<uint32_t>::kPageSize;

/// For each access of the kernel, the program's present writer: 0 before its first, and `kListed`
/// after a release.
static std::span<uint32_t> writersOf(Program &program) {
  return {reinterpret_cast<uint32_t *>(&program + 1), program.sites->accesses};
}

uint32_t Writers::add(const Program &program, uint32_t site, bool isFirst) {
  const Sites &sites = *program.sites;
  const int32_t *grid = program.grid;
  uint64_t place = (uint64_t(program.id[2]) * grid[1] + program.id[1]) * grid[0] + program.id[0];
  if (isFirst && place < (kListed - 1) / sites.accesses)
    return 1 + place * sites.accesses + sites[site].number;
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
  auto place = static_cast<int32_t>((number - 1) / sites.accesses);
  uint32_t site = 0;
  while (sites[site].action > Action::Atomic || sites[site].elementBytes == 0 ||
         sites[site].number != (number - 1) % sites.accesses)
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

Writers::Outcome Writers::search(Shadow &shadow, uint32_t widths, const Program &program,
                                 uint64_t bytes, std::span<const uint64_t> addresses) {
  for (widths &= shadow.widths.load(); widths != 0; widths &= widths - 1) {
    unsigned shift = std::countr_zero(widths);
    uint32_t *cells = nullptr, excused = 0;
    uint64_t page = UINT64_MAX;
    for (size_t lane = 0; lane < addresses.size(); ++lane) {
      if (addresses[lane] == kDeadLane)
        continue;
      for (uint64_t cell = addresses[lane] >> shift; cell <= (addresses[lane] + bytes - 1) >> shift;
           ++cell) {
        if (std::exchange(page, cell / kCellsPerPage) != cell / kCellsPerPage)
          cells = shadow.cells[shift].find(page * kCellsPerPage);
        uint32_t last = cells ? std::atomic_ref(cells[cell % kCellsPerPage]).load() : 0;
        if (last != 0 && std::exchange(excused, last) != last && !mayFollow(program, last))
          return {Outcome::Race, lane, find(program, last)};
      }
    }
  }
  return {};
}

template <typename Visit>
Writers::Outcome Writers::mark(Shadow &shadow, Program &program, uint32_t site,
                               std::span<const uint64_t> addresses, Visit visit) {
  const Sites &sites = *program.sites;
  uint32_t &present = writersOf(program)[sites[site].number];
  if ((present == 0 || present == kListed) && (present = add(program, site, present == 0)) == 0)
    return {Outcome::NoMemory};

  const uint32_t own = present, bytes = sites[site].elementBytes;
  const unsigned shift = std::countr_zero(bytes);
  if (!(shadow.widths.load() & bytes))
    shadow.widths |= bytes;
  uint32_t *cells = nullptr;
  uint64_t page = UINT64_MAX;
  for (size_t lane = 0; lane < addresses.size(); ++lane) {
    if (addresses[lane] == kDeadLane)
      continue;
    uint64_t cell = addresses[lane] >> shift;
    if (std::exchange(page, cell / kCellsPerPage) != cell / kCellsPerPage &&
        !(cells = shadow.cells[shift].make(page * kCellsPerPage)))
      return {Outcome::NoMemory};
    if (uint32_t other = visit(std::atomic_ref(cells[cell % kCellsPerPage]), own, lane))
      return {Outcome::Race, lane, find(program, other)};
  }
  return {};
}

// Each access marks its own shadow before it searches the others. So if two race, at least one of
// them sees both marks.

/// The other program may have been checked and not yet have stored, so a difference gets some time
/// to go away.
static bool comesToHold(uint64_t address, const char *value, size_t bytes) {
  using namespace std::chrono_literals;
  for (auto pause = 1us; std::memcmp(std::bit_cast<void *>(address), value, bytes) != 0;
       pause *= 2) {
    if (pause > 300ms)
      return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Writers::Outcome Writers::store(Program &program, uint32_t site,
                                std::span<const uint64_t> addresses, const char *values) {
  const Site &facts = (*program.sites)[site];
  bool mindsStores = program.sites->checks & Races,
       allowsEqual = program.sites->checks & AllowEqual;
  uint32_t excused = 0;
  Outcome outcome =
      mark(stores, program, site, addresses, [&](auto cell, uint32_t own, size_t lane) {
        uint32_t last = cell.exchange(own);
        if (!mindsStores || last == 0 || last == own || last == excused)
          return 0U;
        if (mayFollow(program, last))
          excused = last;
        size_t bytes = facts.elementBytes;
        return last == excused ||
                       (allowsEqual && comesToHold(addresses[lane], values + lane * bytes, bytes))
                   ? 0
                   : last;
      });
  if (outcome.verdict == Outcome::Fine && mindsStores)
    outcome = search(stores, ~uint32_t{facts.elementBytes}, program, facts.elementBytes, addresses);
  if (outcome.verdict == Outcome::Fine && !facts.releases)
    outcome = search(reads, ~0U, program, facts.elementBytes, addresses);
  return outcome;
}

Writers::Outcome Writers::read(Program &program, uint32_t site,
                               std::span<const uint64_t> addresses) {
  uint32_t kept = 0;
  Outcome outcome = mark(reads, program, site, addresses, [&](auto cell, uint32_t own, size_t) {
    // A reader that this one follows says nothing more. Any other must stay.
    uint32_t first = cell.load(std::memory_order_relaxed);
    if (first == 0 ||
        (first != own && first != kept && program.hasAcquired && mayFollow(program, first)))
      cell.store(own, std::memory_order_relaxed);
    else
      kept = first;
    return 0U;
  });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (outcome.verdict != Outcome::Fine)
    return outcome;
  outcome = search(stores, ~0U, program, (*program.sites)[site].elementBytes, addresses);
  bool isFlag =
      outcome.verdict == Outcome::Race && (*program.sites)[outcome.conflict.site].releases;
  return isFlag ? Outcome() : outcome;
}

} // namespace tilewright::check
