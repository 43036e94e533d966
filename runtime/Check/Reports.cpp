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
  constexpr const char *kNames[] = {"load", "store", "atomic", "branch or loop"};
  return kNames[static_cast<uint32_t>(action)];
}

static string placeOf(const Program &program, const Site &site) {
  return program.sites->at<char>(site.place);
}

/// "lane (2, 7)". A scalar is lane 0.
static string laneName(const Program &program, const Site &site, size_t lane) {
  std::span<const uint32_t> shape = shapeOf(*program.sites, site);
  if (shape.size() <= 1)
    return "lane " + to_string(lane);
  std::vector<size_t> position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; lane /= shape[axis])
    position[axis] = lane % shape[axis];
  return "lane " + tuple(position);
}

static string culprit(const Program &program, const Site &site, size_t lane) {
  return laneName(program, site, lane) + " of program " + tuple(program.id);
}

static string wayOut(const char *check) {
  return string("If that is meant, set TILEWRIGHT_CHECK=1,-") + check + ".";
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

static string placeOfLane(const Access &access, size_t lane, std::span<const Argument> arguments) {
  uint64_t address = access.addresses[lane], bytes = access.site().elementBytes;
  const Argument *origin = access.originOf(lane, arguments);
  return describeAddress(origin ? origin : ownerOf(address, bytes, arguments), address,
                         access.site().elementBytes);
}

/// "load from `x` at offset 12, in lane 3 of program (0, 0, 0)"
static string describeLane(const Access &access, size_t lane, const string &place) {
  Action action = access.site().action;
  const char *preposition = action == Action::Load    ? " from "
                            : action == Action::Store ? " to "
                                                      : " on ";
  return nameOf(action) + preposition + place + ", in " +
         culprit(access.program, access.site(), lane);
}

string describeStray(const Access &access, size_t lane, size_t strays,
                     std::span<const Argument> arguments) {
  const Site &site = access.site();
  uint64_t address = access.addresses[lane];
  const Argument *origin = access.originOf(lane, arguments);
  string action = describeLane(access, lane, describeAddress(origin, address, site.elementBytes));
  if (origin && origin->holds(address, site.elementBytes))
    return compose(access.program, site, action, quoted(*origin) + " is read-only.");
  string remark = string("This process has no ") +
                  (site.action == Action::Load ? "readable" : "writable") + " memory there.";
  if (origin && origin->hasStorage())
    remark = describeStorage(*origin, site.elementBytes);
  if (const Argument *owner = ownerOf(address, site.elementBytes, arguments))
    remark += " The lane lands in " + quoted(*owner) + ".";
  if (access.addresses.size() > 1)
    remark += " Of the " + to_string(access.addresses.size()) + " lanes, " + to_string(strays) +
              (strays == 1 ? " is" : " are") + " out of bounds.";
  return compose(access.program, site, "out-of-bounds " + action, remark);
}

string describeMisalignment(const Access &access, size_t lane,
                            std::span<const Argument> arguments) {
  return compose(access.program, access.site(),
                 "misaligned " + describeLane(access, lane, placeOfLane(access, lane, arguments)),
                 "A GPU needs an address that is a multiple of " +
                     to_string(access.site().elementBytes) + ".");
}

string describeLeavingView(const Access &access, size_t lane, std::span<const Argument> arguments) {
  return compose(access.program, access.site(),
                 "out-of-view " + describeLane(access, lane, placeOfLane(access, lane, arguments)),
                 "That is no element of the view that was passed as " +
                     quoted(*access.originOf(lane, arguments)) + ".");
}

string describeRace(const Access &access, size_t lane, const Writer &conflict,
                    std::span<const Argument> arguments) {
  const Site &site = access.site(), &other = (*access.program.sites)[conflict.site];
  string place = placeOfLane(access, lane, arguments);
  bool areStores = site.action == other.action;
  string fault = areStores
                     ? "two programs store to " + place + " without atomics, " +
                           culprit(access.program, site, lane) + " and"
                     : describeLane(access, lane, place) + ", and " + nameOf(other.action) + " in";
  return compose(access.program, site, "race: " + fault + " program " + tuple(conflict.program),
                 "The other " + nameOf(other.action) + " is at " + placeOf(access.program, other) +
                     ".\n" + wayOut(areStores ? "races" : "reads"));
}

string describeClash(const Access &access, LanePair lanes, std::span<const Argument> arguments) {
  return compose(access.program, access.site(),
                 "race: two lanes store different values to " +
                     placeOfLane(access, lanes.first, arguments) + ", " +
                     laneName(access.program, access.site(), lanes.first) + " and " +
                     culprit(access.program, access.site(), lanes.second),
                 wayOut("lanes"));
}

string describeMissingBarrier(const Access &access, size_t lane, Unsynchronized::Store store,
                              std::span<const Argument> arguments) {
  const Site &other = (*access.program.sites)[store.site];
  return compose(access.program, access.site(),
                 "race: " + describeLane(access, lane, placeOfLane(access, lane, arguments)),
                 "At " + placeOf(access.program, other) + ", " +
                     laneName(access.program, other, store.lane) +
                     " stores there, and no tl.debug_barrier lies between.");
}

string describeExhaustion(const Access &access) {
  return compose(access.program, access.site(),
                 "no memory is left to look for races, in program " + tuple(access.program.id),
                 "Set TILEWRIGHT_CHECK=1,-races,-reads for a launch of this size.");
}

string describeUndefined(const Program &program, uint32_t user, uint32_t code) {
  const Sites &sites = *program.sites;
  const Site *source = nullptr;
  for (uint32_t site = 0; site < sites.count; ++site)
    if (Action action = sites[site].action;
        action >= Action::Division && action <= Action::MaskedLoad && sites[site].number <= code)
      source = &sites[site];
  string fault = source->action == Action::Division ? "division by zero"
                 : source->action == Action::Gather ? "an index of tl.gather is out of range"
                                                    : "a masked load without `other` is undefined";
  return compose(program, *source,
                 fault + ", in " + culprit(program, *source, code - source->number),
                 "The result reaches the " + nameOf(sites[user].action) + " at " +
                     placeOf(program, sites[user]) + ".");
}

string describeFalseAssumption(const Program &program, uint32_t site) {
  return compose(program, (*program.sites)[site],
                 "tl.assume is false, in program " + tuple(program.id), wayOut("hints"));
}

string describeFalseHint(const Program &program, const Site &site, size_t lane,
                         const int64_t *lanes) {
  bool isMultiple = site.action == Action::Multiple;
  string hint = isMultiple                          ? "multiple_of"
                : site.action == Action::Contiguity ? "max_contiguous"
                                                    : "max_constancy";
  return compose(
      program, site,
      "the hint tl." + hint + "(..., " + to_string(site.number) + ") is false, in " +
          culprit(program, site, lane),
      "The lane is " + to_string(lanes[lane]) +
          (isMultiple ? ". " + wayOut("hints") : ", after " + to_string(lanes[lane - 1]) + "."));
}

} // namespace tilewright::check
