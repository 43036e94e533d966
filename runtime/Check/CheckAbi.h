// What checked kernels and the checker agree on.
//
// A checked kernel takes one more argument than its source, a `Checker`. Ahead of each access it
// lays the addresses of its lanes out in scratch memory and asks whether it may go on.

#pragma once

#include <cstdint>

namespace tilewright::check {

class Checker;

/// The bits of a set of checks.
enum Checks : uint32_t { Bounds = 1, Division = 2, Races = 4, All = 7 };

/// Stands for the address of a masked-off lane. A real address is very unlikely to equal it.
inline constexpr uint64_t kDeadLane = 0xA5D3'ADDE'AD1A'4E01;

/// The origin of a pointer is the number of the parameter that it was computed from, or this.
inline constexpr int32_t kUnknownOrigin = -1;

enum class Action : uint32_t { Load, Store, Atomic, Division, Branch };

/// An operation of the kernel. Offsets count bytes from the start of its `Sites`.
struct Site {
  Action action;
  /// An access acquires if it may show the program what another has done, and releases if it may
  /// show another what this one has done.
  bool acquires = false, releases = false;
  uint16_t elementBytes = 0;
  /// The origin of every lane, unless the kernel passes one for each.
  int32_t origin = kUnknownOrigin;
  /// A store's place among the stores. For a division, the code of its first lane: see below.
  uint32_t number = 0;
  uint32_t rank = 0;
  /// The offsets of `rank` extents, of "file:line", and of the lines that name its callers.
  uint32_t shape = 0, place = 0, callers = 0;
};

/// A constant of the kernel. `count` sites follow it.
struct Sites {
  uint32_t checks, count, stores;

  template <typename T>
  const T *at(uint32_t offset) const {
    return reinterpret_cast<const T *>(reinterpret_cast<const char *>(this) + offset);
  }
  const Site &operator[](uint32_t site) const { return at<Site>(sizeof(Sites))[site]; }
};

/// The state of one program, in its scratch memory. A `uint32_t` for each store follows it.
struct Program {
  Checker *checker;
  const Sites *sites;
  int32_t id[3], grid[3];
  bool hasAcquired;
};

} // namespace tilewright::check

// The calls that give an answer give zero if the program must stop.
extern "C" {

void tw_check_begin(tilewright::check::Program *program, tilewright::check::Checker *checker,
                    const tilewright::check::Sites *sites, int32_t x, int32_t y, int32_t z,
                    int32_t sizeX, int32_t sizeY, int32_t sizeZ);

int32_t tw_check_block(tilewright::check::Program *program, uint32_t site,
                       const uint64_t *addresses, const int32_t *origins);
int32_t tw_check_scalar(tilewright::check::Program *program, uint32_t site, uint64_t address,
                        int32_t origin);

/// Every lane of every division has a code above zero. `code` is that of a division by zero whose
/// result a live lane of `site` depends on, or zero.
int32_t tw_check_quotient(tilewright::check::Program *program, uint32_t site, uint32_t code);
}
