#include "ThreadPool.h"

#include <csignal>
#include <pthread.h>

namespace tilewright::runtime {

void ThreadPool::run(int threads, Work work, void *context) {
  if (isTaken.exchange(true))
    return work(context, true);
  int wanted = threads - 1;
  grow(wanted);
  currentWork = work;
  currentContext = context;
  unfinished = wanted;
  vacancies = wanted;
  ++round;
  round.wake();

  work(context, true);

  for (int left = unfinished -= vacancies.exchange(0); left > 0;)
    left = unfinished.awaitChange(left);
  isTaken = false;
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
  int left = vacancies.load();
  while (left > 0 && !vacancies.compare_exchange_weak(left, left - 1)) {
  }
  return left > 0;
}

void ThreadPool::serve() {
  for (int32_t seen = 0;;) {
    seen = round.awaitChange(seen);
    if (!enter())
      continue;
    currentWork(currentContext, false);
    if (--unfinished == 0)
      unfinished.wake();
  }
}

} // namespace tilewright::runtime
