// The messages of the checker. The first line has all the facts, after the kernel's file and line.

#pragma once

#include "Check/Checker.h"

#include <functional>
#include <numeric>

namespace tilewright::check {

inline std::span<const uint32_t> shapeOf(const Sites &sites, const Site &site) {
  return {sites.at<uint32_t>(site.shape), site.rank};
}

inline size_t laneCountOf(const Sites &sites, const Site &site) {
  std::span<const uint32_t> shape = shapeOf(sites, site);
  return std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

/// `strays` lanes are out of bounds, and `lane` is the first of them.
std::string describeStray(const Access &access, size_t lane, size_t strays,
                          std::span<const Argument> arguments);
std::string describeRace(const Access &access, size_t lane, const Writer &conflict,
                         std::span<const Argument> arguments);
std::string describeExhaustion(const Access &access);
std::string describeMisalignment(const Access &access, size_t lane,
                                 std::span<const Argument> arguments);
std::string describeLeavingView(const Access &access, size_t lane,
                                std::span<const Argument> arguments);
std::string describeClash(const Access &access, LanePair lanes,
                          std::span<const Argument> arguments);
std::string describeMissingBarrier(const Access &access, size_t lane, Unsynchronized::Store store,
                                   std::span<const Argument> arguments);
std::string describeUndefined(const Program &program, uint32_t user, uint32_t code);
std::string describeFalseAssumption(const Program &program, uint32_t site);
std::string describeFalseHint(const Program &program, const Site &site, size_t lane,
                              const int64_t *lanes);

} // namespace tilewright::check
