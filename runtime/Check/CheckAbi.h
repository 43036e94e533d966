// What checked kernels and the checker agree on.
//
// A checked kernel takes one more argument than its source, a `Checker`. Ahead of each access it
// lays the addresses of its lanes out in scratch memory and asks whether it may go on.

#pragma once

#include <cstdint>

namespace tilewright::check {

class Checker;

/// The bits of a set of checks. docs/checking.md describes each.
enum Checks : uint32_t {
  Bounds = 1,
  Division = 2,
  Races = 4,
  Reads = 8,
  Lanes = 16,
  Alignment = 32,
  Hints = 64,
  Views = 128,
  Masked = 256,
  Barriers = 512,
  Runs = 1024,
  /// Not a check: two programs that store equal values are then no race.
  AllowEqual = 2048,
};

/// Stands for the address of a masked-off lane. A real address is very unlikely to equal it. It
/// is aligned for any access.
inline constexpr uint64_t kDeadLane = 0xA5D3'ADDE'AD1A'4E00;

/// The origin of a pointer is the number of the parameter that it was computed from, or this.
inline constexpr int32_t kUnknownOrigin = -1;

enum class Action : uint32_t {
  Load,
  Store,
  Atomic,
  Branch,
  // Sources of undefined values.
  Division,
  Gather,
  MaskedLoad,
  // What a kernel may claim.
  Assumption,
  Multiple,
  Contiguity,
  Constancy,
};

/// An operation of the kernel. Offsets count bytes from the start of its `Sites`.
struct Site {
  Action action;
  /// An access acquires if it may show the program what another has done, and releases if it may
  /// show another what this one has done.
  bool acquires = false, releases = false;
  uint16_t elementBytes = 0;
  /// The origin of every lane, unless the kernel passes one for each.
  int32_t origin = kUnknownOrigin;
  /// An access's place among the accesses, or the figure of a hint. For a source of undefined
  /// values, the code of its first lane: see below.
  uint32_t number = 0;
  uint32_t rank = 0;
  /// The offsets of `rank` extents, of "file:line", and of the lines that name its callers.
  uint32_t shape = 0, place = 0, callers = 0;
};

/// A constant of the kernel. `count` sites follow it.
struct Sites {
  uint32_t checks, count, accesses;

  template <typename T>
  const T *at(uint32_t offset) const {
    return reinterpret_cast<const T *>(reinterpret_cast<const char *>(this) + offset);
  }
  const Site &operator[](uint32_t site) const { return at<Site>(sizeof(Sites))[site]; }
};

/// The state of one program, in its scratch memory. A `uint32_t` for each access follows it.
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

/// `values` are those of a store, or null.
int32_t tw_check_block(tilewright::check::Program *program, uint32_t site,
                       const uint64_t *addresses, const int32_t *origins, const char *values);
int32_t tw_check_scalar(tilewright::check::Program *program, uint32_t site, uint64_t address,
                        int32_t origin, uint64_t value);

int32_t tw_check_barrier(tilewright::check::Program *program, uint32_t site);

/// Every lane of every source of undefined values has a code above zero. `code` is that of an
/// undefined value which a live lane of `site` depends on, or zero.
int32_t tw_check_defined(tilewright::check::Program *program, uint32_t site, uint32_t code);

int32_t tw_check_assumption(tilewright::check::Program *program, uint32_t site, int32_t holds);
int32_t tw_check_hint(tilewright::check::Program *program, uint32_t site, const int64_t *lanes);
}
