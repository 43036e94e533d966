#include "Check/Writers.h"

#include "Check/Runs.h"

#include <bit>
#include <cstring>
#include <thread>
#include <utility>

namespace tilewright::check {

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
  Outcome outcome;
  uint32_t excused = 0;
  Marks::allMembers(widths & shadow.widths.load(), [&](unsigned shift) {
    Marks::Cursor cursor(shadow.marks[shift]);
    return allRuns(addresses, bytes, [&](Run run) {
      auto meet = [&](uint32_t other, uint64_t start, unsigned members) {
        if (std::exchange(excused, other) == other || mayFollow(program, other))
          return true;
        uint64_t address = std::max(run.address, (start + std::countr_zero(members)) << shift);
        outcome = {Outcome::Race, run.lane + (address - run.address) / bytes, find(program, other)};
        return false;
      };
      uint64_t first = run.address >> shift, last = (run.address + run.count * bytes - 1) >> shift;
      return cursor.visit(first, last - first + 1, meet);
    });
  });
  return outcome;
}

template <typename Yields, typename IsExcused, typename Conflicts>
Writers::Outcome Writers::mark(Shadow &shadow, Program &program, uint32_t site,
                               std::span<const uint64_t> addresses, Yields yields,
                               IsExcused isExcused, Conflicts conflicts) {
  const Sites &sites = *program.sites;
  uint32_t &present = writersOf(program)[sites[site].number];
  if ((present == 0 || present == kListed) && (present = add(program, site, present == 0)) == 0)
    return {Outcome::NoMemory};

  const uint32_t own = present, bytes = sites[site].elementBytes;
  const unsigned shift = std::countr_zero(bytes);
  if (!(shadow.widths.load() & bytes))
    shadow.widths |= bytes;
  Marks::Cursor cursor(shadow.marks[shift]);
  Outcome failure = {Outcome::NoMemory};
  bool isFine = allRuns(addresses, bytes, [&](Run run) {
    uint64_t first = run.address >> shift;
    auto meet = [&](uint32_t other, uint64_t start, unsigned members) {
      return isExcused(other) || Marks::allMembers(members, [&](unsigned member) {
               size_t lane = run.lane + (start + member - first);
               if (!conflicts(lane))
                 return true;
               failure = {Outcome::Race, lane, find(program, other)};
               return false;
             });
    };
    return cursor.mark(first, run.count, own, yields, meet);
  });
  return isFine ? Outcome() : failure;
}

static constexpr auto kAlways = [](auto) { return true; };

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
  auto isExcused = [&](uint32_t last) {
    if (mindsStores && last != excused && !mayFollow(program, last))
      return false;
    excused = last;
    return true;
  };
  auto differs = [&, bytes = facts.elementBytes](size_t lane) {
    return !allowsEqual || !comesToHold(addresses[lane], values + lane * bytes, bytes);
  };
  Outcome outcome = mark(stores, program, site, addresses, kAlways, isExcused, differs);
  if (outcome.verdict == Outcome::Fine && mindsStores)
    outcome = search(stores, ~uint32_t{facts.elementBytes}, program, facts.elementBytes, addresses);
  if (outcome.verdict == Outcome::Fine && !facts.releases)
    outcome = search(reads, ~0U, program, facts.elementBytes, addresses);
  return outcome;
}

Writers::Outcome Writers::read(Program &program, uint32_t site,
                               std::span<const uint64_t> addresses) {
  // A reader that this one follows says nothing more. Any other must stay.
  uint32_t asked = 0;
  bool answer = false;
  auto isFollowed = [&](uint32_t first) {
    if (program.hasAcquired && std::exchange(asked, first) != first)
      answer = mayFollow(program, first);
    return answer;
  };
  Outcome outcome = mark(reads, program, site, addresses, isFollowed, kAlways, kAlways);
  if (outcome.verdict != Outcome::Fine)
    return outcome;
  outcome = search(stores, ~0U, program, (*program.sites)[site].elementBytes, addresses);
  bool isFlag =
      outcome.verdict == Outcome::Race && (*program.sites)[outcome.conflict.site].releases;
  return isFlag ? Outcome() : outcome;
}

} // namespace tilewright::check
