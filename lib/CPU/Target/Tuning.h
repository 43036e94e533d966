#pragma once

#include <cstdint>

namespace tilewright {

/// The numbers that depend on a processor's timings and caches. They change the speed of a kernel,
/// and at most the order of its sums. A target overrides those that do not suit it.
struct Tuning {
  /// How far ahead loads prefetch. This covers the latency of memory.
  int64_t prefetchBytes = 8192;
  /// The hardware prefetcher follows a long row, but is late for stores, and for loads that pause
  /// between runs. Those prefetch this far ahead.
  int64_t storePrefetchBytes = 2048, runPrefetchBytes = 1024;
  int64_t mostPrefetchedRows = 16;
  /// A row of up to this many bytes ends before the hardware prefetcher is of use.
  int64_t shortRowBytes = 2048;
  /// A loop that sums rows of up to this many lanes prefetches whole tiles, about so many vector
  /// instructions ahead.
  int64_t longestSummedRow = 128, prefetchWork = 4096;
  /// Two rows of this size stay in the second level of the cache.
  int64_t cachedRowBytes = 128 << 10;

  /// A loop that walks along the rows of a matrix takes this many at a time, and reads so many
  /// bytes of each in turn.
  int64_t streamedRows = 4, turnBytes = 256;
  /// From this many lanes on, a lock costs less than a compare-and-swap for every few.
  int64_t shortestLockedRow = 32;

  /// A streaming store to part of a cache line is slow, so rows and runs must be this long.
  int64_t streamedRowBytes = 256, streamedRunBytes = 2048;

  /// A wide step works on several vectors, so that their latencies overlap. These limit its size.
  int64_t stepInstructions = 800, stepVectors = 4, stepLoads = 16;
  /// A gather takes about as long as this many simple vector instructions.
  unsigned gatherCost = 8;
  /// Shuffles are quick only within groups of this many bytes.
  int64_t shuffleBytes = 16;

  /// How often the inner loop of a matmul is unrolled.
  int64_t matmulUnroll = 4;
  /// A matmul does at least this many vector multiplications between two groups of prefetches.
  int64_t multipliesPerPrefetch = 192;
  /// A matmul that reads an operand more often than this copies it first, since the user's pitch
  /// may put all of its rows in a few sets of the cache.
  int64_t mostReadsInPlace = 5;
  /// Up to this many live rows each take a pass over a right operand that lies along K.
  int64_t mostThinRows = 3;
  /// A matmul of up to this many rows does not transpose a right operand that lies along K.
  int64_t mostRowsAlongK = 16;
  /// The memory in which a thread keeps the tiles of one operand for its later programs.
  int64_t keptOperandBytes = 4 << 20;
};

} // namespace tilewright
