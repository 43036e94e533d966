// The messages of the checker. The first line has all the facts, after the kernel's file and line.

#pragma once

#include "Check/Checker.h"

namespace tilewright::check {

inline std::span<const uint32_t> shapeOf(const Sites &sites, const Site &site) {
  return {sites.at<uint32_t>(site.shape), site.rank};
}

/// `strays` lanes are out of bounds, and `lane` is the first of them.
std::string describeStray(const Access &access, size_t lane, size_t strays,
                          std::span<const Argument> arguments);
std::string describeRace(const Access &access, size_t lane, const Writer &conflict,
                         std::span<const Argument> arguments);
std::string describeExhaustion(const Access &access);
std::string describeDivision(const Program &program, uint32_t user, uint32_t code);

} // namespace tilewright::check
