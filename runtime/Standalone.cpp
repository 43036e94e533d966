// What the launch function of a kernel compiled ahead of time calls: see CPU/JIT/Archive.h.
// Each archive carries the runtime that it was made with, so these may change between releases.

#include "Launch.h"
#include "Processor.h"
#include "RowLocks.h"
#include "Threads.h"

#include <dlfcn.h>
#include <pthread.h>

using namespace tilewright::runtime;

static void prepare() {
  findOpenMp();
  // Threads run our code until the process ends, so a library that holds it must stay loaded.
  if (Dl_info self; dladdr(reinterpret_cast<void *>(prepare), &self))
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

extern "C" uint32_t tw_runtime_features() { return processorFeatures(); }

/// `programTime` is where the kernel keeps its `nanosecondsPerProgram`.
extern "C" const char *tw_runtime_launch(KernelEntry entry, int64_t scratchBytes, int32_t mayWait,
                                         float *programTime, const int32_t *grid,
                                         const uint64_t *arguments) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  Kernel kernel{.entry = entry, .scratchBytes = scratchBytes, .mayWait = mayWait != 0};
  kernel.nanosecondsPerProgram = std::atomic_ref(*programTime).load();
  // The program may hold other copies of the runtime, which know nothing of this one's locks.
  LockFreeSpan span;
  span.begin();
  const char *failure = launch(kernel, grid, arguments);
  std::atomic_ref(*programTime).store(kernel.nanosecondsPerProgram, std::memory_order_relaxed);
  return failure;
}
