#include "Check/Lanes.h"

#include "Check/Runs.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace tilewright::check {

static bool ascend(std::span<const uint64_t> addresses, size_t bytes) {
  uint64_t last = 0;
  return allRuns(addresses, bytes, [&](Run run) {
    return std::exchange(last, run.address + (run.count - 1) * bytes) < run.address;
  });
}

std::optional<LanePair> findClash(std::span<const uint64_t> addresses, const char *values,
                                  size_t bytes) {
  if (ascend(addresses, bytes))
    return std::nullopt;
  std::vector<std::pair<uint64_t, size_t>> live;
  for (size_t lane = 0; lane < addresses.size(); ++lane)
    if (addresses[lane] != kDeadLane)
      live.emplace_back(addresses[lane], lane);
  std::ranges::sort(live);
  auto clash = std::ranges::adjacent_find(live, [&](auto a, auto b) {
    return a.first == b.first &&
           std::memcmp(values + a.second * bytes, values + b.second * bytes, bytes) != 0;
  });
  if (clash == live.end())
    return std::nullopt;
  return LanePair{clash[0].second, clash[1].second};
}

auto Unsynchronized::storesOf(const Program &program) -> std::unordered_map<uint64_t, Store> & {
  std::scoped_lock guard(lock);
  return stores[&program];
}

void Unsynchronized::clear(const Program &program) { storesOf(program) = {}; }

void Unsynchronized::add(const Program &program, uint32_t site,
                         std::span<const uint64_t> addresses) {
  auto &own = storesOf(program);
  for (size_t lane = 0; lane < addresses.size(); ++lane)
    if (addresses[lane] != kDeadLane)
      own[addresses[lane]] = {site, lane};
}

auto Unsynchronized::find(const Program &program, std::span<const uint64_t> addresses)
    -> std::optional<std::pair<size_t, Store>> {
  auto &own = storesOf(program);
  for (size_t lane = 0; lane < addresses.size() && !own.empty(); ++lane)
    if (auto found = own.find(addresses[lane]); found != own.end() && found->second.lane != lane)
      return std::pair(lane, found->second);
  return std::nullopt;
}

} // namespace tilewright::check
