#include "Threads.h"

#include "ThreadPool.h"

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
std::atomic<int (*)()> ompMaxThreads = nullptr;
constinit ThreadPool ownPool;

/// Word `index` of a file, counted from its last `)` if it has one, as a number. 0 if there is
/// none.
long readNumber(const char *path, int index = 0) {
  char text[256] = {};
  if (FILE *file = std::fopen(path, "re")) {
    text[std::fread(text, 1, sizeof text - 1, file)] = 0;
    std::fclose(file);
  }
  const char *word = std::strrchr(text, ')');
  for (word = word ? word : text; word && index > 0; --index)
    word = *word ? std::strchr(word + 1, ' ') : nullptr;
  return word ? std::strtol(word, nullptr, 10) : 0;
}

/// Linux flags a process that has forked and not called exec. That reveals a fork which happened
/// before this library was loaded.
bool startedByFork() {
  constexpr int kFlagsField = 7;
  constexpr long kForkedWithoutExec = 0x40;
  return (readNumber("/proc/self/stat", kFlagsField) & kForkedWithoutExec) != 0;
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
  // A container may have less processor time than processors. No limit reads as "max" or -1.
  long quota = readNumber("/sys/fs/cgroup/cpu.max"),
       period = readNumber("/sys/fs/cgroup/cpu.max", 1);
  if (period == 0) {
    quota = readNumber("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    period = readNumber("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  }
  if (quota > 0 && period > 0)
    count = std::min(count, (quota + period - 1) / period);
  return static_cast<int>(std::max(count, 1L));
}

int requestedThreads() {
  const char *text = std::getenv("TILEWRIGHT_THREADS");
  return text ? static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, kMostThreads)) : 0;
}

} // namespace

void findOpenMp() {
  if (ompParallel.load())
    return;
  // Not finding a loaded libgomp leaves a null handle, which means the global scope.
  void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *parallel = dlsym(library, "GOMP_parallel");
  void *maxThreads = dlsym(library, "omp_get_max_threads");
  if (!parallel || !maxThreads)
    return;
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
  if (requested > 0)
    return requested;
  // libgomp ends and restarts threads whenever the size of a team changes, so match PyTorch's.
  auto maxThreads = ompMaxThreads.load();
  return maxThreads ? maxThreads() : usable;
}

void runOnThreads(int threads, Work work, void *context, bool needsCompany) {
  if (threads == 1)
    return work(context, true);
  auto parallel = ompParallel.load();
  if (!parallel || isForkedChild)
    return ownPool.run(threads, work, context, needsCompany);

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
