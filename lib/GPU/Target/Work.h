#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tilewright::nvidia {

/// How much one program asks of a multiprocessor. Instructions are counted once for each warp.
class Work {
public:
  enum Kind : uint8_t {
    IntegerInstruction,
    FloatInstruction,
    /// A register that a loop or a branch carries.
    Carried,
    /// A global load or store, and the 128-byte lines and 32-byte sectors that it touches.
    Access,
    Line,
    LoadedSector,
    WrittenSector,
    AtomicSector,
    Shuffle,
    SharedAccess,
    /// 128 bytes to or from shared memory.
    SharedWavefront,
    Barrier,
    /// A sector that must come from or go to device memory, whatever the layout.
    MemorySector,
    /// Loads that tie up registers, so that ptxas issues fewer of them ahead of their use: one that
    /// is no short offset from another of the thread's, and one of 16 bytes.
    Address,
    WideLoad,
    Count,
  };

  /// The parts of a multiprocessor that work at the same time.
  enum Unit : uint8_t { Issue, Cache, Memory };
  struct Price {
    Unit unit;
    double slots;
  };
  /// In the order of `Kind`.
  using Prices = std::array<Price, Count>;

  double &operator[](Kind kind) { return counts[kind]; }

  void add(const Work &other, double times) {
    for (size_t kind = 0; kind < Count; ++kind)
      counts[kind] += times * other.counts[kind];
  }

  /// The estimated time, in issue slots, of which a multiprocessor has four in a cycle.
  double cost(const Prices &prices) const;

  /// The counts, in the order of `Kind`.
  std::string describe() const;

private:
  std::array<double, Count> counts{};
};

} // namespace tilewright::nvidia
