#include "Turns.h"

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
/// A program lets others run after so many trips that are not new. The first to wait spins for
/// longer, since another thread is likely to end its wait.
static constexpr int kRepeatsPerTurn = 16, kRepeatsBeforeFibers = 512;
/// It does so after this many in any case: a loop that counts its attempts is always new.
static constexpr int kTripsPerTurn = 1024;
/// Programs that keep passing a lock around may still be waiting for one that has not started.
static constexpr unsigned kRoundsPerForcedStart = 16;
/// For so long, a thread leaves the others their share of the grid.
static constexpr auto kTimeToArrive = 2ms;
/// While programs end somewhere, new ones start in their place. So a thread with many parked
/// programs starts more only after a pause in that, and a busy lock does not fill the memory.
static constexpr int64_t kManyParked = 64;
static constexpr auto kPause = 1ms;
/// Only programs that are over at once are claimed several at a time.
static constexpr auto kQuickClaim = 20us;
static constexpr int64_t kLargestClaim = 256;
/// A ballot has its term above these bits, and its votes in them.
static constexpr int kVoteBits = 32;

/// How long nothing must happen before that is a deadlock. 0 is forever.
static const int32_t waitSeconds = [] {
  const char *text = std::getenv("TILEWRIGHT_WAIT_SECONDS");
  char *end = nullptr;
  double seconds = text ? std::strtod(text, &end) : -1;
  return end != text && seconds >= 0 ? int32_t(std::ceil(std::min(seconds, 1e9))) : 5;
}();

void Turns::run() {
  launch.turns = this;
  ++grid.voters;
  Clock::time_point now = Clock::now();
  for (int64_t most = 1; claim(most);) {
    while (hasClaim()) {
      own.history.advance();
      own.trips = own.repeats = 0;
      launch.run(takeOne());
      hasNews = hasMoved = true;
    }
    ++grid.endings;
    Clock::time_point before = std::exchange(now, Clock::now());
    most = now - before < kQuickClaim ? std::min(2 * most, kLargestClaim) : 1;
    if (!grid.isOver())
      launch.listen();
  }
  while (parkedCount > 0)
    holdRound();
  cancelVotes();
  --grid.voters;
  while (spare)
    std::exchange(spare, spare->nextSpare)->fiber->destroy();
}

bool Turns::claim(int64_t most) {
  claimed = grid.claim(most);
  return hasClaim();
}

void Turns::advance() {
  running->history.advance();
  running->hasAdvanced = true;
}

bool Turns::spin(const char *message) {
  Program &self = *running;
  bool isNew = self.history.endTrip(message);
  hasNews |= isNew;
  self.repeats = isNew ? 0 : self.repeats + 1;
  bool isIdle = self.repeats >= (parkedCount > 0 || &self != &own || grid.threads == 1
                                     ? kRepeatsPerTurn
                                     : kRepeatsBeforeFibers);
  if (isIdle || ++self.trips >= kTripsPerTurn) {
    hasMoved |= std::exchange(self.hasAdvanced, false) && isIdle;
    self.trips = self.repeats = 0;
    deadlock = message;
    &self == &own ? holdRound() : static_cast<Guest &>(self).fiber->suspend();
  }
  // The program that this one waits for may be the one that failed.
  return grid.failure.load() != nullptr;
}

void Turns::poll() {
  if (running == &own)
    return launch.listen();
  if (!launch.shouldListen())
    return;
  hasNews = hasMoved = true;
  static_cast<Guest *>(running)->fiber->suspend();
}

void Turns::resume(Guest &guest) {
  running = &guest;
  guest.fiber->resume();
  running = &own;
  if (guest.hasEnded) {
    guest.earlier->later = guest.later;
    guest.later->earlier = guest.earlier;
    --parkedCount;
    guest.nextSpare = std::exchange(spare, &guest);
    hasNews = hasMoved = true;
    --grid.fibers;
    ++grid.endings;
  }
  launch.listen();
}

bool Turns::startAnother(int64_t wanted) {
  if (parkedCount >= kManyParked && lastRound - lastEnding < kPause)
    return false;
  // What is claimed starts whatever the limit, or it could be left out among programs that run.
  if (!hasClaim()) {
    bool hasItsShare = (parkedCount + 1) * grid.threads >= grid.programs;
    int64_t room = kMostFibers - int64_t(grid.fibers.load());
    if (room <= 0 || (hasItsShare && lastRound - firstRound < kTimeToArrive) ||
        !claim(std::min(wanted, room)))
      return false;
  }
  Fiber *fiber = spare ? std::exchange(spare, spare->nextSpare)->fiber
                       : Fiber::create(sizeof(Guest) + grid.kernel.scratchBytes);
  if (!fiber) {
    grid.lacksFibers = true;
    return false;
  }
  auto *guest = new (fiber->extra()) Guest;
  guest->fiber = fiber;
  guest->chunk = takeOne();
  guest->earlier = std::exchange(own.earlier, guest);
  guest->earlier->later = guest;
  guest->later = &own;
  auto runGuest = [](void *opaque) {
    auto *self = static_cast<Turns *>(opaque);
    auto *guest = static_cast<Guest *>(self->running);
    self->launch.run(guest->chunk, guest + 1);
    guest->hasEnded = true;
  };
  fiber->prepare(runGuest, this);
  ++parkedCount;
  ++grid.fibers;
  resume(*guest);
  return true;
}

void Turns::holdRound() {
  // A process that was stopped, or a slow signal handler, does not count as quiet.
  Clock::time_point before = std::exchange(lastRound, Clock::now());
  quiet += std::min<std::chrono::nanoseconds>(lastRound - before, 250ms);
  if (firstRound == Clock::time_point())
    firstRound = lastRound;

  // Rounds go up and down in turn, so that a chain of waits in either direction is soon through.
  Program *Program::*onward = ++rounds % 2 ? &Program::later : &Program::earlier;
  for (Program *next = own.*onward; next != &own;)
    resume(*static_cast<Guest *>(std::exchange(next, next->*onward)));
  if (uint32_t endings = grid.endings.load(); std::exchange(seenEndings, endings) != endings)
    lastEnding = lastRound;

  bool isStuck = !hasMoved;
  int starts = isStuck ? quota : int(rounds % kRoundsPerForcedStart == 0), started = 0;
  while (started < starts && startAnother(starts - started))
    ++started;
  quota = isStuck ? std::clamp(2 * started, 1, kLargestQuota) : 1;
  hasMoved = false;

  launch.listen();
  if (std::exchange(hasNews, false))
    cancelVotes();
  vote();
  if (isStuck && started == 0)
    rest();
}

/// Gives the processor to whoever is being waited for.
void Turns::rest() {
  if (quiet < 2ms)
    return (void)sched_yield();
  timespec nap{0, std::min<std::chrono::nanoseconds>(quiet / 16, 1ms).count()};
  nanosleep(&nap, nullptr);
}

void Turns::cancelVotes() {
  uint64_t ballot = grid.ballot.load();
  while (!grid.ballot.compare_exchange_weak(ballot, ((ballot >> kVoteBits) + 1) << kVoteBits)) {
  }
}

void Turns::vote() {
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
  return launch->turns->spin(deadlock) ? 1 : 0;
}

void tw_runtime_observe(Launch *launch, const char *value, int64_t bytes) {
  launch->turns->observe(value, bytes);
}

void tw_runtime_advance(Launch *launch) { launch->turns->advance(); }
