#include "GPU/Target/Architecture.h"

namespace tilewright::nvidia {

using enum Work::Unit;

// `benchmarks/gpu_calibrate.py` fits these to measured times. The last two are set by the choices
// that they lead to, since few kernels tell them apart.
constexpr Work::Prices kH100Prices{{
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

constexpr Tuning kH100{.prices = kH100Prices,
                       .slotsPerByte = 10,
                       .slotsPerAccess = 10,
                       .savingOfWidth = 0.08,
                       .savingOfMask = 0.015,
                       .savingOfSmallIndices = 0.09,
                       .lanesPerExchange = 4,
                       .loadMargin = 0.08,
                       .loadMarginAlone = 0.12,
                       .loadMarginUncoalesced = 0.2,
                       .loadMarginInShortLoops = 0.3,
                       .narrowStoreMargin = 0.12,
                       .leastTripsToCopy = 8,
                       .leastBytesToCopy = 8 << 10,
                       .enoughBytesInFlight = 32 << 10,
                       .mostInstructionsPerByte = 5,
                       .leastSelectsToSplit = 16,
                       .leastTripsToSplit = 12,
                       .mostScalarLoads = 4,
                       .stages = 3,
                       .leastRunWithTails = 48,
                       .resultsPerThread = 32,
                       .leastWarpsToFill = 16,
                       .mostCarriedRegisters = 72,
                       .spareRegisters = 64,
                       .mostPipedPrograms = 3,
                       .mostSlots = 4,
                       .spareRegistersOfConsumer = 32,
                       .spareRegistersOfProducer = 24,
                       .leastColumnsToDelay = 128,
                       .leastDepthToPipe = 128,
                       .expsPerBranch = 16,
                       .mostPrefetchedRegisters = 8};

// Only the H100 has been timed, so the others borrow its tuning.
constexpr Architecture kArchitectures[] = {
    {70, 96 << 10, kH100},
    {75, 64 << 10, kH100},
    {80, 163 << 10, kH100, 64},
    {87, 163 << 10, kH100, 64},
    {90, 227 << 10, kH100, 64, /*hasDependentLaunch=*/true, /*isTimed=*/true, /*hasPipes=*/true},
    {100, 227 << 10, kH100, 64},
    {103, 227 << 10, kH100, 64},
    {0, 99 << 10, kH100, 64}};

const Architecture &Architecture::of(unsigned capability) {
  const Architecture *row = kArchitectures;
  while (row->capability != capability && row->capability != 0)
    ++row;
  return *row;
}

} // namespace tilewright::nvidia
