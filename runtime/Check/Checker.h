#pragma once

#include "Check/Lanes.h"
#include "Check/Mappings.h"
#include "Check/Writers.h"

#include <mutex>
#include <string>

namespace tilewright::check {

/// What the launch gave one parameter.
struct Argument {
  const char *name;
  uint64_t pointer;
  /// The storage that `pointer` leads into. `begin` lies after `end` if that is not known.
  uint64_t begin, end;
  /// The axes of the view that was passed, from the widest stride, as pairs of an extent and a
  /// stride in bytes. The last has a stride of 1. There are none if the view is not known.
  const uint64_t (*axes)[2];
  uint64_t rank;
  /// The lowest address of that view.
  uint64_t first;
  bool isReadOnly;

  bool views(uint64_t address, uint64_t bytes) const;
  bool hasStorage() const { return begin <= end; }
  bool holds(uint64_t address, uint64_t bytes) const {
    return begin <= address && address < end && bytes <= end - address;
  }
};

/// The lanes of one load, store or atomic.
struct Access {
  Program &program;
  uint32_t siteNumber;
  std::span<const uint64_t> addresses;
  /// Null if the site's origin holds for all.
  const int32_t *origins;
  const char *values;

  const Site &site() const { return (*program.sites)[siteNumber]; }
  /// The one of `arguments` that the lane's address was computed from, or null if that is unknown.
  const Argument *originOf(size_t lane, std::span<const Argument> arguments) const {
    int32_t origin = origins ? origins[lane] : site().origin;
    return origin >= 0 && origin < std::ssize(arguments) ? &arguments[origin] : nullptr;
  }
};

/// Watches one launch, from all of its threads.
class Checker {
public:
  /// The arguments must outlive it.
  explicit Checker(std::span<const Argument> arguments) : arguments(arguments) {}

  /// These give false if the program must stop.
  bool check(const Access &access);
  bool checkHint(const Program &program, const Site &site, const int64_t *lanes);
  bool fail(const Program &program, std::string message);

  /// At the start of a program, and at each of its barriers.
  void synchronize(const Program &program);

  /// After the launch: the fault of the earliest program that had one, or nothing.
  const std::string &report() const { return fault; }

private:
  bool isInBounds(const Access &access, size_t lane);
  bool checkBounds(const Access &access);
  bool checkAlignment(const Access &access);
  bool checkView(const Access &access);
  bool mayBeWritten(const Access &access);
  bool checkRaces(const Access &access);
  bool checkLanes(const Access &access);
  bool checkBarriers(const Access &access);
  bool mustStop(const Access &access);

  std::span<const Argument> arguments;
  Mappings mappings;
  Writers writers;
  Unsynchronized unsynchronized;
  /// For each argument, whether the kernel may store to its storage.
  std::vector<bool> isWritten;
  std::once_flag hasFoundWritten;

  std::atomic<bool> hasFailed = false;
  std::mutex faultLock;
  std::string fault;
  /// The id of the program that had the fault, with z first.
  std::array<int32_t, 3> faultAt = {};
};

} // namespace tilewright::check
