// How one thread runs programs that wait for each other.
//
// A GPU holds thousands of programs at once, so a program may wait for a later one. Here a thread
// runs its programs one by one, on its own stack, until one waits. That one then holds a *round*:
// it resumes each of the thread's parked programs, and starts new ones. Those run on fibers until
// they end, or wait and are parked. While rounds get nowhere, each starts twice as many as the
// last, so a barrier across N programs costs O(N), and a lock that is held briefly starts none.
//
// A round makes progress if a program ended, or ran an iteration that differs from its earlier
// ones. A thread votes for a deadlock when no thread has made progress for some seconds, which
// leaves other threads and processes time to set a flag. Progress cancels all votes and begins a
// new term, and a thread that is computing does not vote. The launch fails when every thread has
// voted.

#pragma once

#include "CycleDetector.h"
#include "Fiber.h"
#include "Grid.h"

namespace tilewright::runtime {

class Scheduler {
public:
  explicit Scheduler(Launch &launch) : launch(launch), grid(launch.grid) {}

  /// Claims programs until the grid is over, and returns when they have all ended.
  void run();

  // For the running program: see KernelAbi.h.
  bool spin(const char *deadlock);
  void observe(const char *value, int64_t bytes) { running->cycles.observe(value, bytes); }
  void advance();
  void poll();

private:
  struct Program {
    CycleDetector cycles;
    /// Its iterations since it last yielded, and how many in a row repeated an earlier one.
    int trips = 0, repeats = 0;
    bool hasAdvanced = false;
    /// The parked programs form a ring in ascending order, which begins and ends at `own`.
    Program *earlier = this, *later = this;
  };
  /// A program on a fiber. It lies in the fiber's extra memory, and its scratch memory follows.
  struct alignas(kScratchAlignment) FiberProgram : Program {
    Fiber *fiber;
    FiberProgram *nextSpare;
    Grid::Chunk chunk;
    bool hasEnded = false;
  };

  bool claim(int64_t most);
  bool hasClaim() const { return claimed.begin != claimed.end && !grid.failure.load(); }
  Grid::Chunk takeOne() { return {claimed.begin, ++claimed.begin}; }

  void holdRound();
  void resume(FiberProgram &program);
  bool startAnother(int64_t wanted);
  void rest();
  Clock::time_point countQuiet();
  void vote();
  void cancelVotes();

  Launch &launch;
  Grid &grid;
  Program own, *running = &own;
  bool isPolling = false;
  /// Programs that this thread has claimed and not started.
  Grid::Chunk claimed = {};
  /// Fibers whose programs have ended.
  FiberProgram *spare = nullptr;
  int64_t parkedCount = 0;

  /// What has happened since the last round. A program has moved if it got through a wait.
  bool hasProgressed = true, hasMoved = true;
  int quota = 1;
  uint32_t rounds = 0, seenEndings = 0;
  Clock::time_point firstRound = {}, lastRound = {}, lastTurn = {}, lastEnding = {};

  const char *deadlock = nullptr;
  uint32_t term = 0;
  std::chrono::nanoseconds quiet = {};
  bool hasVoted = false;
};

} // namespace tilewright::runtime
