// A GPU can start a kernel's programs while the kernel before it still runs, which hides the time
// of a launch. The programs must then wait before they touch memory. In an ordinary launch that
// wait is over at once.
//
// No kernel is made to release its successor early: one that is not ours may count on its end.

#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"

using namespace mlir;

namespace tilewright::nvidia {

void waitForPredecessor(tt::FuncOp kernel) {
  // These include foreign code, which may place its own waits.
  for (const MemoryAccess &access : memoryAccessesIn(kernel))
    if (access.synchronizes)
      return;
  Emitter b(kernel.getLoc(), &kernel.front().front());
  runPtx(b, "griddepcontrol.wait; /* $0 */", {});
}

} // namespace tilewright::nvidia
