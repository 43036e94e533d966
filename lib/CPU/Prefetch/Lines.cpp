#include "CPU/Prefetch/Lines.h"

#include "CPU/Target/Target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tilewright {

void prefetchLines(Emitter &b, Value pointer, Value distance, int64_t bytes) {
  // Into the second level, which can wait for more lines at once than the first.
  constexpr unsigned kRead = 0, kSecondLevel = 2, kData = 1;
  for (int64_t offset = 0; offset < bytes; offset += Target::kCacheLineBytes) {
    Value line =
        LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer, b.add(distance, offset));
    LLVM::Prefetch::create(b, line, kRead, kSecondLevel, kData);
  }
}

void prefetchRow(Emitter &b, Value pointer, Value distance, int64_t bytes) {
  prefetchLines(b, pointer, distance, bytes);
  prefetchLines(b, pointer, b.add(distance, bytes - 1), 1);
}

} // namespace tilewright
