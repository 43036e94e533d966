// What the passes know of a GPU: its limits, and what its work costs.

#pragma once

#include "GPU/Target/Work.h"

namespace tilewright::nvidia {

/// What timing on one GPU has shown. A saving is a share of the kernel's estimated time.
struct Tuning {
  /// For TTGIR.
  Work::Prices prices;
  /// For TTIR, in instructions of a thread: a byte of memory, and a load or a store with its
  /// address.
  double slotsPerByte, slotsPerAccess;
  /// The least that wider accesses, one comparison less in a mask, and small indices must save.
  double savingOfWidth, savingOfMask, savingOfSmallIndices;
  /// A thread's elements, over the square of a load's width, at which that width pays although it
  /// spreads a reduction over more threads.
  int64_t lanesPerExchange;
  /// The least that a change of layouts must save, since ptxas then orders its loads anew: if it
  /// spares a conversion, if not, if it also touches more sectors, and if its loops are short.
  double loadMargin, loadMarginAlone, loadMarginUncoalesced, loadMarginInShortLoops;
  /// The same if it narrows a store, which costs about what a conversion does.
  double narrowStoreMargin;
  /// Copying a loop's loads ahead takes shared memory and barriers. That pays only in loops that
  /// are long, load much and compute little, and while the multiprocessor has few bytes on their
  /// way.
  int64_t leastTripsToCopy, leastBytesToCopy, enoughBytesInFlight;
  double mostInstructionsPerByte;
  /// A loop around `dot` is split if that spares each thread this many selects in an iteration,
  /// unless it is known to have fewer than this many iterations.
  int64_t leastSelectsToSplit, leastTripsToSplit;
  /// The most scalar loads that take the place of one load there.
  int64_t mostScalarLoads;
  /// The stages that such a loop should have if there is room.
  int64_t stages;
  /// The least neighbours to a run, for merging them to pay if the ends of their loops run apart.
  int64_t leastRunWithTails;
  /// The results of a `dot` that a thread should have, and the warps that keep a multiprocessor
  /// busy.
  int64_t resultsPerThread, leastWarpsToFill;
  /// A thread's registers: the most that a merged loop may carry, and those that a loop needs
  /// beside its blocks.
  int64_t mostCarriedRegisters, spareRegisters;
  /// With pipes: the most programs on a multiprocessor and slots in a pipe that gain anything, and
  /// the registers that each partition needs beside its blocks or addresses.
  int64_t mostPipedPrograms, mostSlots, spareRegistersOfConsumer, spareRegistersOfProducer;
  /// From this width on, attention's second `dot` is worth overlapping with the next softmax.
  int64_t leastColumnsToDelay;
  /// From this depth on, a matmul that scales each `dot` gains more from pipes than their steps
  /// cost.
  int64_t leastDepthToPipe;
  /// A thread tests this many results of `exp` for subnormals at once. More would tie up registers.
  int64_t expsPerBranch;
  /// The registers of a thread in which loads may wait for the next iteration.
  int64_t mostPrefetchedRegisters;
};

struct Architecture {
  /// The compute capability, as Triton writes it.
  unsigned capability;
  /// What one program may use.
  int64_t sharedBytes;
  const Tuning &tuning;
  /// The rows that its matrix instructions want for full speed. 0 if its loops around `dot` must
  /// keep their schedule.
  int64_t matmulRows = 0;
  /// Whether a kernel can start while the one before it runs, and that is known to pay.
  bool hasDependentLaunch = false;
  /// If not, `tuning` is another GPU's, and a rewrite that rests on its prices must be asked for.
  bool isTimed = false;
  /// Whether kernels can have pipes, which need mbarriers and `wgmma`.
  bool hasPipes = false;
  /// Of the commonest card, for explaining a launch without one.
  int64_t multiprocessors = 132;

  /// These are the same on all that Triton supports.
  static constexpr int64_t kSectorBytes = 32, kLineBytes = 128, kLeastCopyBytes = 4;
  static constexpr int64_t kMostWarps = 32, kWarpGroup = 4, kRegistersPerLane = 2048;
  static constexpr int64_t kReservedSharedBytes = 1024, kMostRegisters = 255;

  /// A capability that is not listed gets the limits of the consumer cards.
  static const Architecture &of(unsigned capability);
};

} // namespace tilewright::nvidia
