#include "NVIDIA/Layout/Work.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace tilewright::nvidia {

namespace {

/// The parts of a multiprocessor that work at the same time.
enum Unit : uint8_t { Issue, Cache, Memory };

struct Price {
  Unit unit;
  double slots;
};

} // namespace

// In the order of `Work::Kind`. `benchmarks/gpu_calibrate.py` fits these to measured times.
// The last two are set by the choices that they lead to, since few kernels tell them apart.
constexpr std::array<Price, Work::Count> kPrices{{
    {Issue, 1.5},   // IntegerInstruction
    {Issue, 2.0},   // FloatInstruction
    {Issue, 1.5},   // Carried
    {Cache, 15.5},  // Access
    {Cache, 2.1},   // Line
    {Cache, 0.25},  // LoadedSector
    {Cache, 6.4},   // WrittenSector
    {Cache, 16},    // AtomicSector
    {Issue, 5.6},   // Shuffle
    {Issue, 1.9},   // SharedAccess
    {Cache, 6.2},   // SharedWavefront
    {Issue, 6},     // Barrier
    {Memory, 17.5}, // MemorySector
    {Issue, 27},    // Address
    {Issue, 20},    // WideLoad
}};

double Work::cost() const {
  std::array<double, 3> busy{};
  for (auto [count, price] : llvm::zip(counts, kPrices))
    busy[price.unit] += count * price.slots;
  // The units overlap, but not perfectly: between their maximum and their sum.
  double cubes = 0;
  for (double time : busy)
    cubes += time * time * time;
  return std::cbrt(cubes);
}

std::string Work::describe() const {
  std::string text;
  for (double count : counts)
    text += (text.empty() ? "" : " ") + std::to_string(std::llround(count));
  return text;
}

} // namespace tilewright::nvidia
