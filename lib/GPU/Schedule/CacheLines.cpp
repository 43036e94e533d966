// A block's row is often half a cache line, and the next iteration copies the other half. If the
// first copy asks the second-level cache for the whole line, memory is opened once for both. Triton
// has no attribute for that, so it is said in the PTX.

#include "GPU/Schedule/Schedule.h"

#include "llvm/Support/Regex.h"

using namespace mlir;

namespace tilewright::nvidia {

std::string prefetchWholeLines(StringRef ptx) {
  if (!ptx.contains("mma.sync") && !ptx.contains("wgmma."))
    return ptx.str();
  llvm::Regex copy("cp\\.async\\.c[ag]\\.shared\\.global ");
  std::string hinted;
  for (SmallVector<StringRef> found; copy.match(ptx, &found);) {
    size_t end = found[0].end() - 1 - ptx.begin();
    hinted += (ptx.take_front(end) + ".L2::128B").str();
    ptx = ptx.drop_front(end);
  }
  return hinted + ptx.str();
}

} // namespace tilewright::nvidia
