#include "ThreadPool.h"

#include <chrono>
#include <csignal>
#include <pthread.h>

namespace tilewright::runtime {

/// Long enough to bridge the gap between launches in a Python loop.
static constexpr auto kSpinTime = std::chrono::microseconds(200);

static void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

/// Returns the first value seen that differs from `old`.
template <typename T>
static T awaitChange(const std::atomic<T> &word, T old) {
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  T value = word.load();
  for (; value == old; value = word.load()) {
    if (std::chrono::steady_clock::now() < deadline)
      relax();
    else
      word.wait(old);
  }
  return value;
}

void ThreadPool::run(int threads, Work work, void *context, bool needsCompany) {
  while (isTaken.exchange(1) != 0) {
    if (!needsCompany)
      return work(context, true);
    isTaken.wait(1);
  }
  int seats = threads - 1;
  grow(seats);
  currentWork = work;
  currentContext = context;
  unfinished = seats;
  freeSeats = seats;
  ++round;
  round.notify_all();

  work(context, true);

  for (int left = unfinished -= freeSeats.exchange(0); left > 0;)
    left = awaitChange(unfinished, left);
  isTaken = 0;
  isTaken.notify_one();
}

void ThreadPool::grow(int wanted) {
  if (workers >= wanted)
    return;
  // Workers inherit this mask, which leaves the application's signals to its own threads.
  sigset_t blocked, original;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &original);
  auto start = [](void *pool) -> void * {
    static_cast<ThreadPool *>(pool)->serve();
    return nullptr;
  };
  // If the system refuses a thread, the work is shared among fewer.
  for (pthread_t thread; workers < wanted && pthread_create(&thread, nullptr, start, this) == 0;) {
    pthread_setname_np(thread, "tilewright");
    pthread_detach(thread);
    ++workers;
  }
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
}

bool ThreadPool::enter() {
  int seats = freeSeats.load();
  while (seats > 0 && !freeSeats.compare_exchange_weak(seats, seats - 1)) {
  }
  return seats > 0;
}

void ThreadPool::serve() {
  for (uint32_t seen = 0;;) {
    seen = awaitChange(round, seen);
    if (!enter())
      continue;
    currentWork(currentContext, false);
    if (--unfinished == 0)
      unfinished.notify_one();
  }
}

} // namespace tilewright::runtime
