#include "Analysis/Bodies.h"
#include "CPU/Memory/Transforms.h"
#include "Dialect/Programs.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

/// An output that fills half the cache does not fit beside an input of its size. Ordinary stores
/// would read each of its lines from memory, only to evict it again.
static void streamIfLarge(func::FuncOp kernel, linalg::GenericOp op, tw::WriteOp write,
                          const Tuning &tuning) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  int64_t bytes = elementBytes(write.getValue().getType());
  if (extents[innermostAxis(extents)] * bytes < tuning.streamedRowBytes)
    return;
  Emitter b(op);
  Value programs = b.i64(1);
  for (Value size : kernel.getArguments().take_back(3))
    programs = b.mul(programs, b.resize(size, b.getI64Type()));
  auto given = kernel->getParentOp()->getAttrOfType<IntegerAttr>(tw::kCacheBytes);
  int64_t cacheBytes = given ? given.getInt() : Target::sharedCacheBytes();
  int64_t enough = cacheBytes / 2 / (ShapedType::getNumElements(extents) * bytes);
  write.getStreamsMutable().assign(b.compare(Emitter::Predicate::uge, programs, enough));
}

/// Whether `op` may read what the program has stored, or tell another program that it may.
static bool observesMemory(Operation *op) {
  return isa<tw::ReadOp, tw::UnlockOp>(op) ||
         (!isa<MemoryEffectOpInterface>(op) && !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>());
}

void streamStores(func::FuncOp kernel, const Target &target) {
  if (kernel.getNumArguments() < kGridArguments)
    return;
  // Only a program's last stores qualify, and none in a loop, which may write one place again.
  for (Operation &op : llvm::reverse(programOf(kernel))) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (auto write = generic ? firstInBody<tw::WriteOp>(generic) : nullptr)
      streamIfLarge(kernel, generic, write, target.tuning);
    if (containsOperation(&op, observesMemory))
      break;
  }
}

} // namespace tilewright
