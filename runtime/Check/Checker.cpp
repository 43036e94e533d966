#include "Check/Checker.h"

#include "Check/Reports.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace tilewright::check {

static std::array<int32_t, 3> orderOf(const Program &program) {
  return {program.id[2], program.id[1], program.id[0]};
}

/// Nearly all of the checker's time is spent here. The test uses only sign bits, so that even SSE2
/// can vectorize it.
static bool areAllWithin(std::span<const uint64_t> addresses, const Argument &argument,
                         uint64_t bytes) {
  uint64_t first = argument.begin, last = argument.end - bytes, outside = 0;
  for (uint64_t address : addresses) {
    uint64_t life = address - kDeadLane;
    outside |= ((address - first) | (last - address)) & (life | -life);
  }
  return outside >> 63 == 0;
}

bool Argument::views(uint64_t address, uint64_t bytes) const {
  uint64_t rest = address - first;
  for (auto [extent, stride] : std::span(axes, rank)) {
    if (rest / stride >= extent || (stride == 1 && bytes > extent - rest))
      return false;
    rest %= stride;
  }
  return true;
}

bool Checker::isInBounds(const Access &access, size_t lane) {
  uint64_t address = access.addresses[lane], bytes = access.site().elementBytes;
  if (address == kDeadLane)
    return true;
  auto holds = [&](const Argument &argument) { return argument.holds(address, bytes); };
  if (const Argument *origin = access.originOf(lane, arguments); origin && origin->hasStorage())
    return holds(*origin) && !(origin->isReadOnly && access.site().action != Action::Load);
  return std::ranges::any_of(arguments, holds) ||
         mappings.allows(address, bytes, access.site().action != Action::Load);
}

bool Checker::checkBounds(const Access &access) {
  const Argument *sole = access.origins ? nullptr : access.originOf(0, arguments);
  if (sole && sole->hasStorage() && (!sole->isReadOnly || access.site().action == Action::Load) &&
      areAllWithin(access.addresses, *sole, access.site().elementBytes))
    return true;
  size_t first = 0, strays = 0;
  for (size_t lane = 0; lane < access.addresses.size(); ++lane)
    if (!isInBounds(access, lane) && strays++ == 0)
      first = lane;
  return strays == 0 || fail(access.program, describeStray(access, first, strays, arguments));
}

bool Checker::checkAlignment(const Access &access) {
  uint64_t low = access.site().elementBytes - 1;
  auto addresses = access.addresses;
  if ((std::reduce(addresses.begin(), addresses.end(), uint64_t{0}, std::bit_or()) & low) == 0)
    return true;
  auto odd = std::ranges::find_if(addresses, [&](uint64_t address) { return address & low; });
  return fail(access.program, describeMisalignment(access, odd - addresses.begin(), arguments));
}

bool Checker::checkView(const Access &access) {
  for (size_t lane = 0; lane < access.addresses.size(); ++lane)
    if (const Argument *origin = access.originOf(lane, arguments);
        origin && access.addresses[lane] != kDeadLane &&
        !origin->views(access.addresses[lane], access.site().elementBytes))
      return fail(access.program, describeLeavingView(access, lane, arguments));
  return true;
}

/// What the kernel only reads needs no shadow.
bool Checker::mayBeWritten(const Access &access) {
  std::call_once(hasFoundWritten, [&] {
    const Sites &sites = *access.program.sites;
    isWritten.resize(arguments.size());
    for (uint32_t number = 0; number < sites.count; ++number) {
      if (sites[number].action != Action::Store || sites[number].elementBytes == 0)
        continue;
      const Argument *to = Access{access.program, number, {}, {}, {}}.originOf(0, arguments);
      for (size_t index = 0; index < arguments.size(); ++index)
        if (const Argument &other = arguments[index];
            !to || to == &other || (to->begin < other.end && other.begin < to->end))
          isWritten[index] = true;
    }
  });
  const Argument *sole =
      access.origins && access.addresses.size() > 1 ? nullptr : access.originOf(0, arguments);
  return !sole || isWritten[sole - arguments.data()];
}

bool Checker::checkLanes(const Access &access) {
  if (access.site().action != Action::Store)
    return true;
  auto clash = findClash(access.addresses, access.values, access.site().elementBytes);
  return !clash || fail(access.program, describeClash(access, *clash, arguments));
}

bool Checker::checkBarriers(const Access &access) {
  if (access.site().action == Action::Store)
    unsynchronized.add(access.program, access.siteNumber, access.addresses);
  if (access.site().action != Action::Load)
    return true;
  auto found = unsynchronized.find(access.program, access.addresses);
  return !found || fail(access.program,
                        describeMissingBarrier(access, found->first, found->second, arguments));
}

void Checker::synchronize(const Program &program) {
  if (program.sites->checks & Barriers)
    unsynchronized.clear(program);
}

bool Checker::checkRaces(const Access &access) {
  const Site &site = access.site();
  uint32_t checks = access.program.sites->checks;
  // A program that polls means to race, and so does the store that it waits for.
  Writers::Outcome outcome;
  if (site.action == Action::Store)
    outcome = writers.store(access.program, access.siteNumber, access.addresses, access.values);
  else if ((checks & Reads) && !site.acquires && mayBeWritten(access))
    outcome = writers.read(access.program, access.siteNumber, access.addresses);
  if (outcome.verdict == Writers::Outcome::NoMemory)
    return fail(access.program, describeExhaustion(access));
  if (outcome.verdict == Writers::Outcome::Race)
    return fail(access.program, describeRace(access, outcome.lane, outcome.conflict, arguments));
  if (site.releases && !writers.release(access.program))
    return fail(access.program, describeExhaustion(access));
  access.program.hasAcquired |= site.acquires;
  return true;
}

bool Checker::fail(const Program &program, std::string message) {
  std::scoped_lock guard(faultLock);
  if (!hasFailed.exchange(true) || orderOf(program) < faultAt) {
    fault = std::move(message);
    faultAt = orderOf(program);
  }
  return false;
}

/// Earlier programs go on after a fault, so that the report does not depend on timing. But none may
/// wait, since the program that stopped may hold a lock.
bool Checker::mustStop(const Access &access) {
  if (!hasFailed.load(std::memory_order_relaxed))
    return false;
  std::scoped_lock guard(faultLock);
  return access.site().acquires || faultAt < orderOf(access.program);
}

bool Checker::check(const Access &access) {
  uint32_t checks = access.program.sites->checks;
  return !mustStop(access) && (!(checks & Bounds) || checkBounds(access)) &&
         (!(checks & Alignment) || checkAlignment(access)) &&
         (!(checks & Views) || checkView(access)) && (!(checks & Lanes) || checkLanes(access)) &&
         (!(checks & Barriers) || checkBarriers(access)) &&
         (!(checks & (Races | Reads)) || checkRaces(access));
}

/// `tl.multiple_of` speaks of the first lane of each run, and only Triton knows how long it takes
/// the runs to be. But the block's first lane starts one.
bool Checker::checkHint(const Program &program, const Site &site, const int64_t *lanes) {
  if (site.action == Action::Multiple)
    return lanes[0] % site.number == 0 || fail(program, describeFalseHint(program, site, 0, lanes));
  std::span<const uint32_t> shape = shapeOf(*program.sites, site);
  size_t run = shape.empty() ? 1 : std::min(shape.back(), site.number);
  uint64_t step = site.action == Action::Contiguity ? site.elementBytes : 0;
  for (size_t lane = 0, count = laneCountOf(*program.sites, site); lane < count; ++lane)
    if (lane % run != 0 && static_cast<uint64_t>(lanes[lane]) - lanes[lane - 1] != step)
      return fail(program, describeFalseHint(program, site, lane, lanes));
  return true;
}

} // namespace tilewright::check

using namespace tilewright::check;

void tw_check_begin(Program *program, Checker *checker, const Sites *sites, int32_t x, int32_t y,
                    int32_t z, int32_t sizeX, int32_t sizeY, int32_t sizeZ) {
  *program = {checker, sites, {x, y, z}, {sizeX, sizeY, sizeZ}, false};
  std::fill_n(reinterpret_cast<uint32_t *>(program + 1), sites->accesses, 0);
  checker->synchronize(*program);
}

int32_t tw_check_block(Program *program, uint32_t site, const uint64_t *addresses,
                       const int32_t *origins, const char *values) {
  size_t lanes = laneCountOf(*program->sites, (*program->sites)[site]);
  return program->checker->check({*program, site, {addresses, lanes}, origins, values});
}

int32_t tw_check_scalar(Program *program, uint32_t site, uint64_t address, int32_t origin,
                        uint64_t value) {
  return program->checker->check(
      {*program, site, {&address, 1}, &origin, reinterpret_cast<char *>(&value)});
}

int32_t tw_check_barrier(Program *program, uint32_t) {
  program->checker->synchronize(*program);
  return 1;
}

int32_t tw_check_defined(Program *program, uint32_t site, uint32_t code) {
  return code == 0 || program->checker->fail(*program, describeUndefined(*program, site, code));
}

int32_t tw_check_assumption(Program *program, uint32_t site, int32_t holds) {
  return holds || program->checker->fail(*program, describeFalseAssumption(*program, site));
}

int32_t tw_check_hint(Program *program, uint32_t site, const int64_t *lanes) {
  return program->checker->checkHint(*program, (*program->sites)[site], lanes);
}
