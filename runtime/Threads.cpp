#include "Threads.h"

#include "ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <pthread.h>
#include <sched.h>
#include <sstream>
#include <string>
#include <thread>

namespace tilewright::runtime {
namespace {

constexpr long kMostThreads = 4096;

/// The GNU entry points, which LLVM's and Intel's runtimes export too.
std::atomic<void (*)(void (*)(void *), void *, unsigned, unsigned)> ompParallel = nullptr;
std::atomic<int (*)()> ompMaxThreads = nullptr;
std::atomic<ThreadPool *> ownPool = nullptr;

/// Linux flags a process that has forked and not called exec. That reveals a fork which happened
/// before this library was loaded.
bool startedByFork() {
  constexpr int kFlagsField = 7;
  constexpr unsigned long kForkedWithoutExec = 0x40;
  std::string line, field;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int i = 0; i < kFlagsField; ++i)
    fields >> field;
  return (std::strtoul(field.c_str(), nullptr, 10) & kForkedWithoutExec) != 0;
}

std::atomic<bool> isForkedChild = startedByFork();

/// The parent's pool is abandoned: its threads do not exist in the child.
[[maybe_unused]] const int forkHandler = pthread_atfork(nullptr, nullptr, [] {
  isForkedChild = true;
  ownPool = nullptr;
});

int usableProcessors() {
  cpu_set_t set;
  long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                           : std::thread::hardware_concurrency();
  // A container may have less processor time than processors. No limit reads as "max" or -1.
  long quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0)
    count = std::min(count, (quota + period - 1) / period);
  return static_cast<int>(std::max(count, 1L));
}

int requestedThreads() {
  const char *text = std::getenv("TILEWRIGHT_THREADS");
  return text ? static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, kMostThreads)) : 0;
}

ThreadPool &pool() {
  ThreadPool *current = ownPool.load();
  if (current)
    return *current;
  auto *fresh = new ThreadPool;
  if (ownPool.compare_exchange_strong(current, fresh))
    return *fresh;
  delete fresh;
  return *current;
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
  static const int requested = requestedThreads(), usable = usableProcessors();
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
    return pool().run(threads, work, context, needsCompany);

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
