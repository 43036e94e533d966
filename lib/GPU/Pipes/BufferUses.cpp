#include "GPU/Pipes/BufferUses.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Target/TritonOps.h"

using namespace mlir;

namespace tilewright::nvidia {

Region *workerOf(Operation *op) {
  for (Region *region = op->getParentRegion(); region; region = region->getParentRegion())
    if (isa<tw::WarpSpecializeOp>(region->getParentOp()))
      return region->getRegionNumber() == 0 ? nullptr : region;
  return nullptr;
}

tw::ViewOp accessedView(Operation *op) {
  if (!isa<tw::LocalLoadOp, tw::LocalStoreOp, tw::CopyInOp, tw::CopyOutOp>(op))
    return nullptr;
  return op->getOperand(0).getDefiningOp<tw::ViewOp>();
}

SmallVector<Operation *> accessesOf(tw::AllocOp buffer) {
  SmallVector<Operation *> accesses;
  for (Operation *user : buffer->getUsers())
    if (isa<tw::ViewOp>(user))
      llvm::copy_if(user->getUsers(), std::back_inserter(accesses), accessedView);
  return accesses;
}

static bool isTransposition(Operation *op) {
  auto swap = dyn_cast<tt::TransOp>(op);
  return (swap && swap.getOrder() == ArrayRef{1, 0}) || isNamed(op, "ttg.memdesc_trans");
}

bool onlyMoves(Operation *op) {
  return op && op->getNumOperands() == 1 &&
         (isa<ttg::ConvertLayoutOp>(op) || isTransposition(op) || isNamed(op, "ttg.local_alloc") ||
          isNamed(op, "ttg.local_load"));
}

Source Source::of(Value block) {
  Source source{block.getDefiningOp(), false};
  for (; onlyMoves(source.op); source.op = source.op->getOperand(0).getDefiningOp())
    source.isTransposed ^= isTransposition(source.op);
  return source;
}

bool isAsyncStore(Operation *op) {
  auto store = dyn_cast<tw::LocalStoreOp>(op);
  return store && store->hasAttr(tw::kAsync) &&
         isa_and_present<tt::LoadOp>(Source::of(store.getValue()).op);
}

/// Whether `op` may write to the block, other than as the writer of the pipe that guards it.
static bool storesOver(Operation *op, LoadedBlock read) {
  tw::ViewOp written = isa<tw::LocalStoreOp, tw::CopyInOp>(op) ? accessedView(op) : nullptr;
  if (!written || written.getBuffer() != read.view.getBuffer() ||
      (read.view.getReader() && written.getPipe() == read.view.getPipe() && !written.getReader()))
    return false;
  auto store = dyn_cast<tw::LocalStoreOp>(op);
  if (!store || !store.getOrigin())
    return true;
  ArrayRef<int64_t> sizes = cast<ShapedType>(store.getValue().getType()).getShape();
  for (auto [axis, start] : llvm::enumerate(store.getOriginAttr().asArrayRef()))
    if (start + sizes[axis] <= read.origin[axis] || read.origin[axis] + read.sizes[axis] <= start)
      return false;
  return true;
}

bool mayOverwrite(Operation *op, LoadedBlock read) {
  // If another partition writes there on other terms, any signal might be what permits it.
  bool isShared = llvm::any_of(accessesOf(read.view.getAlloc()), [&](Operation *access) {
    return storesOver(access, read) && workerOf(access) != workerOf(op);
  });
  auto ends = [&](Operation *inner) {
    if (isa<tw::ReleaseOp>(inner) && inner->getOperand(0) == read.view.getPipe())
      return true;
    return storesOver(inner, read) ||
           (isShared && isa<tw::ReleaseOp, tw::CommitOp, tt::AtomicRMWOp, tt::AtomicCASOp>(inner));
  };
  return op->walk([&](Operation *inner) { return WalkResult(failure(ends(inner))); })
      .wasInterrupted();
}

} // namespace tilewright::nvidia
