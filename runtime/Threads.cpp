#include "Threads.h"

#include "Quota.h"
#include "Scratch.h"
#include "ThreadPool.h"
#include "ThreadSlot.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <memory>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

namespace tilewright::runtime {
namespace {

constexpr long kMostThreads = 4096;

/// The GNU entry points, which LLVM's and Intel's runtimes export too.
std::atomic<void (*)(void (*)(void *), void *, unsigned, unsigned)> ompParallel = nullptr;
std::atomic<int (*)()> ompMaxThreads = nullptr, ompThreadLimit = nullptr;
constinit ThreadPool ownPool;

/// Linux flags a process that has forked and not called exec. That reveals a fork which happened
/// before this library was loaded.
bool startedByFork() {
  constexpr int kFlagsField = 7;
  constexpr long kForkedWithoutExec = 0x40;
  char text[256] = {};
  if (FILE *file = std::fopen("/proc/self/stat", "re")) {
    text[std::fread(text, 1, sizeof text - 1, file)] = 0;
    std::fclose(file);
  }
  const char *word = std::strrchr(text, ')');
  for (int field = 0; word && field < kFlagsField; ++field)
    word = std::strchr(word + 1, ' ');
  return word && (std::strtol(word, nullptr, 10) & kForkedWithoutExec) != 0;
}

std::atomic<bool> isForkedChild = startedByFork();

/// The pool starts afresh: its threads do not exist in the child.
[[maybe_unused]] const int forkHandler = pthread_atfork(nullptr, nullptr, [] {
  isForkedChild = true;
  std::construct_at(&ownPool);
});

int usableProcessors() {
  cpu_set_t set;
  long count =
      sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  // A container may have less processor time than processors.
  if (long quota = processorQuota())
    count = std::min(count, quota);
  return static_cast<int>(std::max(count, 1L));
}

int requestedThreads() {
  const char *text = std::getenv("TILEWRIGHT_THREADS");
  return text ? static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, kMostThreads)) : 0;
}

/// libgomp ends the process if it cannot start a thread. It starts them when a team grows, and each
/// calling thread has a team of its own.
bool hasRoomForTeam(int threads) {
  using TeamSize = ThreadSlot<struct Team>;
  if (reinterpret_cast<intptr_t>(TeamSize::get()) < threads) {
    constexpr size_t kBookkeepingBytes = 1 << 20;
    size_t stackBytes = 0;
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stackBytes);
    pthread_attr_destroy(&defaults);
    if (!hasRoomFor((threads - 1) * (stackBytes + kBookkeepingBytes)))
      return false;
  }
  TeamSize::set(reinterpret_cast<void *>(intptr_t(threads)));
  return true;
}

} // namespace

void findOpenMp() {
  if (ompParallel.load())
    return;
  // Not finding a loaded libgomp leaves a null handle, which means the global scope.
  void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *parallel = dlsym(library, "GOMP_parallel");
  void *maxThreads = dlsym(library, "omp_get_max_threads");
  void *threadLimit = dlsym(library, "omp_get_thread_limit");
  if (!parallel || !maxThreads || !threadLimit)
    return;
  // OpenMP's count is for one thread. `at::get_num_threads` first sets it as PyTorch's own is set.
  if (void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD))
    if (void *torchThreads = dlsym(torch, "_ZN2at15get_num_threadsEv"))
      maxThreads = torchThreads;
  ompThreadLimit = reinterpret_cast<decltype(ompThreadLimit)::value_type>(threadLimit);
  ompMaxThreads = reinterpret_cast<decltype(ompMaxThreads)::value_type>(maxThreads);
  ompParallel = reinterpret_cast<decltype(ompParallel)::value_type>(parallel);
}

int threadCount() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static int requested = 0, usable = 0;
  pthread_once(&once, [] {
    requested = requestedThreads();
    usable = usableProcessors();
  });
  auto maxThreads = ompMaxThreads.load();
  if (!maxThreads)
    return requested > 0 ? requested : usable;
  // libgomp ends and restarts threads whenever the size of a team changes, so match PyTorch's.
  return std::min(requested > 0 ? requested : maxThreads(), ompThreadLimit.load()());
}

void runOnThreads(int threads, Work work, void *context) {
  if (threads == 1)
    return work(context, true);
  auto parallel = ompParallel.load();
  if (!parallel || isForkedChild || !hasRoomForTeam(threads))
    return ownPool.run(threads, work, context);

  struct Region {
    Work work;
    void *context;
    pthread_t caller;
  } region{work, context, pthread_self()};
  auto enter = [](void *opaque) {
    auto *region = static_cast<Region *>(opaque);
    region->work(region->context, pthread_equal(region->caller, pthread_self()) != 0);
  };
  parallel(enter, &region, threads, 0);
}

} // namespace tilewright::runtime
