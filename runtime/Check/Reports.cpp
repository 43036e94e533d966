#include "Check/Reports.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace tilewright::check {

using std::string;
using std::to_string;

template <typename Numbers>
static string tuple(const Numbers &numbers) {
  string text;
  for (auto number : numbers)
    text += (text.empty() ? "(" : ", ") + to_string(number);
  return text + ")";
}

static string hex(uint64_t number) {
  char text[24];
  std::snprintf(text, sizeof text, "0x%" PRIx64, number);
  return text;
}

static string quoted(const Argument &argument) { return string("`") + argument.name + "`"; }

static string nameOf(Action action) {
  constexpr const char *kNames[] = {"load", "store", "atomic", "division", "branch or loop"};
  return kNames[static_cast<uint32_t>(action)];
}

static string placeOf(const Program &program, const Site &site) {
  return program.sites->at<char>(site.place);
}

/// "lane (2, 7) of program (1, 0, 0)". A scalar is lane 0.
static string culprit(const Program &program, const Site &site, size_t lane) {
  std::span<const uint32_t> shape = shapeOf(*program.sites, site);
  string indices = to_string(lane);
  if (shape.size() > 1) {
    std::vector<size_t> position(shape.size());
    for (size_t axis = shape.size(); axis-- > 0; lane /= shape[axis])
      position[axis] = lane % shape[axis];
    indices = tuple(position);
  }
  return "lane " + indices + " of program " + tuple(program.id);
}

static string compose(const Program &program, const Site &site, const string &fault,
                      const string &remark) {
  return placeOf(program, site) + ": " + fault + "\n" + remark +
         program.sites->at<char>(site.callers);
}

/// "`x` at offset 12", in the elements of the access.
static string describeAddress(const Argument *argument, uint64_t address, int64_t bytes) {
  if (!argument)
    return "address " + hex(address);
  auto distance = static_cast<int64_t>(address - argument->pointer);
  return quoted(*argument) + (distance % bytes == 0 ? " at offset " + to_string(distance / bytes)
                                                    : " at byte offset " + to_string(distance));
}

static const Argument *ownerOf(uint64_t address, uint64_t bytes,
                               std::span<const Argument> arguments) {
  auto owner = std::ranges::find_if(
      arguments, [&](const Argument &argument) { return argument.holds(address, bytes); });
  return owner == arguments.end() ? nullptr : &*owner;
}

static string describeStorage(const Argument &argument, int64_t bytes) {
  auto before = static_cast<int64_t>(argument.pointer - argument.begin) / bytes;
  auto after = static_cast<int64_t>(argument.end - argument.pointer) / bytes;
  if (before + after <= 0)
    return "The storage of " + quoted(argument) + " holds no element.";
  return "The storage of " + quoted(argument) + " has offsets " + to_string(-before) + " to " +
         to_string(after - 1) + ".";
}

string describeStray(const Access &access, size_t lane, size_t strays,
                     std::span<const Argument> arguments) {
  const Site &site = access.site();
  uint64_t address = access.addresses[lane];
  const Argument *origin = access.originOf(lane, arguments);
  string remark = string("This process has no ") +
                  (site.action == Action::Load ? "readable" : "writable") + " memory there.";
  if (origin && origin->hasStorage())
    remark = describeStorage(*origin, site.elementBytes);
  if (const Argument *owner = ownerOf(address, site.elementBytes, arguments))
    remark += " The lane lands in " + quoted(*owner) + ".";
  if (access.addresses.size() > 1)
    remark += " Of the " + to_string(access.addresses.size()) + " lanes, " + to_string(strays) +
              (strays == 1 ? " is" : " are") + " out of bounds.";
  const char *preposition = site.action == Action::Load    ? " from "
                            : site.action == Action::Store ? " to "
                                                           : " on ";
  return compose(access.program, site,
                 "out-of-bounds " + nameOf(site.action) + preposition +
                     describeAddress(origin, address, site.elementBytes) + ", in " +
                     culprit(access.program, site, lane),
                 remark);
}

string describeRace(const Access &access, size_t lane, const Writer &conflict,
                    std::span<const Argument> arguments) {
  const Site &site = access.site();
  uint64_t address = access.addresses[lane];
  const Argument *origin = access.originOf(lane, arguments);
  if (!origin)
    origin = ownerOf(address, site.elementBytes, arguments);
  return compose(
      access.program, site,
      "race: two programs store to " + describeAddress(origin, address, site.elementBytes) +
          " without atomics, " + culprit(access.program, site, lane) + " and program " +
          tuple(conflict.program),
      "The other store is at " + placeOf(access.program, (*access.program.sites)[conflict.site]) +
          ".\nIf either value will do, set TILEWRIGHT_CHECK=bounds,division.");
}

string describeExhaustion(const Access &access) {
  return compose(access.program, access.site(),
                 "no memory is left to look for races, in program " + tuple(access.program.id),
                 "Set TILEWRIGHT_CHECK=bounds,division for a launch of this size.");
}

string describeDivision(const Program &program, uint32_t user, uint32_t code) {
  const Sites &sites = *program.sites;
  const Site *division = nullptr;
  for (uint32_t site = 0; site < sites.count; ++site)
    if (sites[site].action == Action::Division && sites[site].number <= code)
      division = &sites[site];
  return compose(program, *division,
                 "division by zero, in " + culprit(program, *division, code - division->number),
                 "The result reaches the " + nameOf(sites[user].action) + " at " +
                     placeOf(program, sites[user]) + ".");
}

} // namespace tilewright::check
