#include "Grid.h"

#include "Scratch.h"

#include <algorithm>

namespace tilewright::runtime {

/// A thread claims this fraction of its share of what is left, so that chunks shrink towards the
/// end of the grid and uneven programs balance.
static constexpr int64_t kChunksPerShare = 4;

void Grid::fail(const char *message) {
  const char *none = nullptr;
  failure.compare_exchange_strong(none, message);
}

Grid::Chunk Grid::claim(int64_t most) {
  int64_t begin = next.load(), count = 0;
  do {
    if (begin == programs || failure.load())
      return {begin, begin};
    count = std::clamp<int64_t>((programs - begin) / (kChunksPerShare * threads), 1, most);
  } while (!next.compare_exchange_weak(begin, begin + count));
  return {begin, begin + count};
}

void Launch::run(Grid::Chunk chunk) {
  void *scratch = threadScratch(grid.kernel.scratchBytes);
  if (!scratch && grid.kernel.scratchBytes > 0)
    return grid.fail("no memory for the kernel's temporary blocks");
  run(chunk, scratch);
}

void Launch::run(Grid::Chunk chunk, void *scratch) {
  if (grid.kernel.entry(grid.arguments, grid.sizes, chunk.begin, chunk.end, scratch, this) != 0)
    grid.fail("a program failed");
}

bool Launch::isInterruptCheckDue() {
  if (!interrupted || grid.isInterrupted.load())
    return false;
  Clock::time_point now = Clock::now();
  if (asked == Clock::time_point())
    asked = now;
  return now - asked >= kInterruptInterval;
}

void Launch::checkInterrupt() {
  if (!isInterruptCheckDue())
    return;
  floatMode.leave();
  int answer = callSparingScratch(interrupted, context);
  floatMode.enter();
  asked = Clock::now();
  if (answer == 0)
    return;
  grid.fail("the launch was interrupted");
  grid.isInterrupted = true;
}

} // namespace tilewright::runtime
