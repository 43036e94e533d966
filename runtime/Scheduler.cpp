#include "Scheduler.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <new>
#include <sched.h>
#include <utility>

namespace tilewright::runtime {

using namespace std::chrono_literals;

/// An H100 holds 4,224 programs. Each fiber takes two of a process's 65,530 mappings.
static constexpr int32_t kMostFibers = 8192;
static constexpr int kLargestQuota = 1024;
/// A program yields after this many repeated iterations. The first program to wait spins for
/// longer, since another thread is likely to end its wait.
static constexpr int kRepeatsPerTurn = 16, kRepeatsBeforeFibers = 512;
/// It yields after this many iterations in any case, because a loop that counts its attempts never
/// repeats itself.
static constexpr int kTripsPerTurn = 1024;
/// Programs that keep passing a lock around may still be waiting for one that has not started.
static constexpr unsigned kRoundsPerForcedStart = 16;
/// For this long, a thread claims no more than its share of the grid, so that others can arrive.
static constexpr auto kTimeToArrive = 2ms;
/// While programs end somewhere, new ones start in their place. So a thread with many parked
/// programs starts more only after a pause in that, and a busy lock does not fill the memory.
static constexpr int64_t kManyParked = 64;
static constexpr auto kPause = 1ms;
/// Programs are claimed several at a time only if the last claim ran in less than this.
static constexpr auto kQuickClaim = 20us;
static constexpr int64_t kLargestClaim = 256;
/// The low bits of a ballot count its votes, and the rest number its term.
static constexpr int kVoteBits = 32;

/// How long nothing must happen before that is a deadlock. 0 is forever.
static const int32_t waitSeconds = [] {
  const char *text = std::getenv("TILEWRIGHT_WAIT_SECONDS");
  char *end = nullptr;
  double seconds = text ? std::strtod(text, &end) : -1;
  return end != text && seconds >= 0 ? int32_t(std::ceil(std::min(seconds, 1e9))) : 5;
}();

void Scheduler::run() {
  launch.scheduler = this;
  ++grid.voters;
  Clock::time_point now = Clock::now();
  for (int64_t most = 1; claim(most);) {
    while (hasClaim()) {
      own.cycles.advance();
      own.trips = own.repeats = 0;
      launch.run(takeOne());
      hasProgressed = hasMoved = true;
    }
    ++grid.endings;
    Clock::time_point before = std::exchange(now, Clock::now());
    most = now - before < kQuickClaim ? std::min(2 * most, kLargestClaim) : 1;
    if (!grid.isOver())
      launch.checkInterrupt();
  }
  while (parkedCount > 0)
    holdRound();
  cancelVotes();
  --grid.voters;
  while (spare)
    std::exchange(spare, spare->nextSpare)->fiber->destroy();
}

bool Scheduler::claim(int64_t most) {
  claimed = grid.claim(most);
  return hasClaim();
}

void Scheduler::advance() {
  running->cycles.advance();
  running->hasAdvanced = true;
}

bool Scheduler::spin(const char *message) {
  Program &self = *running;
  bool isNew = self.cycles.endTrip(message);
  hasProgressed |= isNew;
  self.repeats = isNew ? 0 : self.repeats + 1;
  bool isIdle = self.repeats >= (parkedCount > 0 || &self != &own || grid.threads == 1
                                     ? kRepeatsPerTurn
                                     : kRepeatsBeforeFibers);
  if (isIdle || ++self.trips >= kTripsPerTurn) {
    hasMoved |= std::exchange(self.hasAdvanced, false) && isIdle;
    self.trips = self.repeats = 0;
    deadlock = message;
    &self == &own ? holdRound() : static_cast<FiberProgram &>(self).fiber->suspend();
  }
  // The program that this one waits for may be the one that failed.
  return grid.failure.load() != nullptr;
}

void Scheduler::poll() {
  if (running == &own)
    return launch.checkInterrupt();
  if (!launch.isInterruptCheckDue())
    return;
  // This is neither a wait nor progress: the program only leaves its fiber for the check.
  isPolling = true;
  static_cast<FiberProgram *>(running)->fiber->suspend();
}

void Scheduler::resume(FiberProgram &program) {
  do {
    running = &program;
    program.fiber->resume();
    running = &own;
    launch.checkInterrupt();
  } while (std::exchange(isPolling, false));
  countQuiet();
  if (program.hasEnded) {
    program.earlier->later = program.later;
    program.later->earlier = program.earlier;
    --parkedCount;
    program.nextSpare = std::exchange(spare, &program);
    hasProgressed = hasMoved = true;
    --grid.fibers;
    ++grid.endings;
  }
}

bool Scheduler::startAnother(int64_t wanted) {
  if (parkedCount >= kManyParked && lastRound - lastEnding < kPause)
    return false;
  // A claimed program starts even above the limit, because later programs that already run on other
  // threads may be waiting for it.
  if (!hasClaim()) {
    bool hasItsShare = (parkedCount + 1) * grid.threads >= grid.programs;
    int64_t room = kMostFibers - int64_t(grid.fibers.load());
    if (room <= 0 || (hasItsShare && lastRound - firstRound < kTimeToArrive) ||
        !claim(std::min(wanted, room)))
      return false;
  }
  Fiber *fiber = spare ? std::exchange(spare, spare->nextSpare)->fiber
                       : Fiber::create(sizeof(FiberProgram) + grid.kernel.scratchBytes);
  if (!fiber) {
    grid.lacksFibers = true;
    return false;
  }
  auto *program = new (fiber->extra()) FiberProgram;
  program->fiber = fiber;
  program->chunk = takeOne();
  program->earlier = std::exchange(own.earlier, program);
  program->earlier->later = program;
  program->later = &own;
  auto runProgram = [](void *opaque) {
    auto *self = static_cast<Scheduler *>(opaque);
    auto *program = static_cast<FiberProgram *>(self->running);
    self->launch.run(program->chunk, program + 1);
    program->hasEnded = true;
  };
  fiber->prepare(runProgram, this);
  ++parkedCount;
  ++grid.fibers;
  resume(*program);
  return true;
}

/// A process that was stopped, or a slow signal handler, does not count as quiet.
Clock::time_point Scheduler::countQuiet() {
  Clock::time_point before = std::exchange(lastTurn, Clock::now());
  quiet += std::min<std::chrono::nanoseconds>(lastTurn - before, 250ms);
  return lastTurn;
}

void Scheduler::holdRound() {
  lastRound = countQuiet();
  if (firstRound == Clock::time_point())
    firstRound = lastRound;

  // Rounds alternate between ascending and descending order, so that a chain of waits resolves
  // quickly in either direction.
  Program *Program::*onward = ++rounds % 2 ? &Program::later : &Program::earlier;
  for (Program *next = own.*onward; next != &own;)
    resume(*static_cast<FiberProgram *>(std::exchange(next, next->*onward)));
  if (uint32_t endings = grid.endings.load(); std::exchange(seenEndings, endings) != endings)
    lastEnding = lastRound;

  bool isStuck = !hasMoved;
  int starts = isStuck ? quota : int(rounds % kRoundsPerForcedStart == 0), started = 0;
  while (started < starts && startAnother(starts - started))
    ++started;
  quota = isStuck ? std::clamp(2 * started, 1, kLargestQuota) : 1;
  hasMoved = false;

  launch.checkInterrupt();
  if (std::exchange(hasProgressed, false))
    cancelVotes();
  vote();
  if (isStuck && started == 0)
    rest();
}

/// Gives the processor to whoever is being waited for.
void Scheduler::rest() {
  if (quiet < 2ms)
    return (void)sched_yield();
  timespec nap{0, std::min<std::chrono::nanoseconds>(quiet / 16, 1ms).count()};
  nanosleep(&nap, nullptr);
}

void Scheduler::cancelVotes() {
  uint64_t ballot = grid.ballot.load();
  while (!grid.ballot.compare_exchange_weak(ballot, ((ballot >> kVoteBits) + 1) << kVoteBits)) {
  }
}

void Scheduler::vote() {
  uint64_t ballot = grid.ballot.load();
  if (uint32_t present = ballot >> kVoteBits; std::exchange(term, present) != present) {
    quiet = {};
    hasVoted = false;
  }
  if (hasVoted || waitSeconds == 0 || quiet < std::chrono::seconds(waitSeconds))
    return;
  // Read first: a thread that leaves cancels the votes, and only then stops being a voter.
  uint32_t voters = grid.voters.load();
  hasVoted = grid.ballot.compare_exchange_strong(ballot, ballot + 1);
  if (!hasVoted || uint32_t(ballot) + 1 < voters)
    return;
  if (grid.lacksFibers.load())
    return grid.fail("no memory for more programs to wait at once");
  int32_t numbers[] = {waitSeconds, grid.isOver() ? -1 : kMostFibers, 0};
  tw_runtime_fail_with(&launch, deadlock, numbers);
}

} // namespace tilewright::runtime

using tilewright::runtime::Launch;

int32_t tw_runtime_spin(Launch *launch, const char *deadlock) {
  return launch->scheduler->spin(deadlock) ? 1 : 0;
}

void tw_runtime_observe(Launch *launch, const char *value, int64_t bytes) {
  launch->scheduler->observe(value, bytes);
}

void tw_runtime_advance(Launch *launch) { launch->scheduler->advance(); }
