#include "API/Job.h"
#include "API/Recovery.h"
#include "CPU/JIT/Loader.h"
#include "Threads.h"
#include "tilewright/tilewright.h"

using namespace tilewright;

static LoadedKernel *unwrap(tw_kernel *kernel) { return reinterpret_cast<LoadedKernel *>(kernel); }

tw_kernel *tw_kernel_load(const char *object, size_t size, tw_result **error) {
  runtime::findOpenMp();
  std::unique_ptr<LoadedKernel> kernel;
  std::string cause;
  auto load = [&] {
    cause = toString(LoadedKernel::load(llvm::StringRef(object, size)).moveInto(kernel));
  };
  llvm::Error crash = runRecoverably(load, /*stackBytes=*/8 << 20);
  cause += toString(std::move(crash));
  if (!kernel)
    *error = new tw_result{.output = "", .error = cause, .remarks = ""};
  return reinterpret_cast<tw_kernel *>(kernel.release());
}

void tw_kernel_free(tw_kernel *kernel) { delete unwrap(kernel); }

const char *tw_kernel_launch(tw_kernel *kernel, const int32_t grid[3], const uint64_t *arguments,
                             int (*interrupted)(void *), void *context) {
  return runtime::launch(unwrap(kernel)->kernel, grid, arguments, interrupted, context);
}

int tw_thread_count() {
  runtime::findOpenMp();
  return runtime::threadCount();
}
