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

bool Checker::isInBounds(const Access &access, size_t lane) {
  uint64_t address = access.addresses[lane], bytes = access.site().elementBytes;
  if (address == kDeadLane)
    return true;
  auto holds = [&](const Argument &argument) { return argument.holds(address, bytes); };
  if (const Argument *origin = access.originOf(lane, arguments); origin && origin->hasStorage())
    return holds(*origin);
  return std::ranges::any_of(arguments, holds) ||
         mappings.allows(address, bytes, access.site().action != Action::Load);
}

bool Checker::checkBounds(const Access &access) {
  const Argument *sole = access.origins ? nullptr : access.originOf(0, arguments);
  if (sole && sole->hasStorage() &&
      areAllWithin(access.addresses, *sole, access.site().elementBytes))
    return true;
  size_t first = 0, strays = 0;
  for (size_t lane = 0; lane < access.addresses.size(); ++lane)
    if (!isInBounds(access, lane) && strays++ == 0)
      first = lane;
  return strays == 0 || fail(access.program, describeStray(access, first, strays, arguments));
}

bool Checker::checkRaces(const Access &access) {
  const Site &site = access.site();
  if (site.action == Action::Store) {
    Writers::Outcome outcome = writers.store(access.program, access.siteNumber, access.addresses);
    if (outcome.verdict == Writers::Outcome::NoMemory)
      return fail(access.program, describeExhaustion(access));
    if (outcome.verdict == Writers::Outcome::Race)
      return fail(access.program, describeRace(access, outcome.lane, outcome.conflict, arguments));
  }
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
         (!(checks & Races) || checkRaces(access));
}

bool Checker::checkQuotient(Program &program, uint32_t site, uint32_t code) {
  return code == 0 || fail(program, describeDivision(program, site, code));
}

} // namespace tilewright::check

using namespace tilewright::check;

void tw_check_begin(Program *program, Checker *checker, const Sites *sites, int32_t x, int32_t y,
                    int32_t z, int32_t sizeX, int32_t sizeY, int32_t sizeZ) {
  *program = {checker, sites, {x, y, z}, {sizeX, sizeY, sizeZ}, false};
  std::fill_n(reinterpret_cast<uint32_t *>(program + 1), sites->stores, 0);
}

int32_t tw_check_block(Program *program, uint32_t site, const uint64_t *addresses,
                       const int32_t *origins) {
  std::span<const uint32_t> shape = shapeOf(*program->sites, (*program->sites)[site]);
  size_t lanes = std::reduce(shape.begin(), shape.end(), size_t(1), std::multiplies());
  return program->checker->check({*program, site, {addresses, lanes}, origins});
}

int32_t tw_check_scalar(Program *program, uint32_t site, uint64_t address, int32_t origin) {
  return program->checker->check({*program, site, {&address, 1}, &origin});
}

int32_t tw_check_quotient(Program *program, uint32_t site, uint32_t code) {
  return program->checker->checkQuotient(*program, site, code);
}
