#include "Analysis/Views.h"
#include "GPU/Pipes/SharedMemory.h"
#include "GPU/Pipes/Steps.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The origin of `pointers` if they are a block that Triton can describe, or else null.
static DenseI64ArrayAttr findBlock(Value pointers) {
  tw::ViewOp view = viewOf(pointers);
  SharedLayout layout = SharedLayout::of(view.getAlloc());
  std::optional<SmallVector<int64_t>> origin = blockOrigin(pointers);
  if (!origin || view.getShape() != ArrayRef(layout.shape) ||
      !layout.hasBlock(*origin, cast<ShapedType>(pointers.getType()).getShape()))
    return nullptr;
  return DenseI64ArrayAttr::get(pointers.getContext(), *origin);
}

static SmallVector<Value> buildLanes(Emitter &b, Value pointers, Value mask) {
  auto like = [&](Type element) { return withElement(pointers.getType(), element); };
  Value first = viewOf(pointers);
  if (isa<RankedTensorType>(pointers.getType()))
    first = tt::SplatOp::create(b, like(first.getType()), first);
  auto address = [&](Value value) {
    return b.resize(tt::PtrToIntOp::create(b, like(b.getI64Type()), value), like(b.getI32Type()));
  };
  return {b.sub(address(pointers), address(first)),
          mask ? mask : b.integer(like(b.getI1Type()), 1)};
}

static bool suitsTma(Value pointers) {
  tw::ViewOp view = viewOf(pointers);
  return view.getForCopy() && SharedLayout::of(view.getAlloc()).swizzle != 0 && findBlock(pointers);
}

/// Whether the writer only ever copies into this field, and so need not see a copy arrive.
static bool isOnlyCopiedInto(tw::ViewOp view, ArrayRef<Operation *> accesses) {
  return view.getPipe() && !view.getReader() && llvm::all_of(accesses, [&](Operation *access) {
           tw::ViewOp other = viewOf(access->getOperand(0));
           return other.getBuffer() != view.getBuffer() || other.getPipe() != view.getPipe() ||
                  other.getReader() || (other.getForCopy() && isa<tt::StoreOp>(access));
         });
}

/// A descriptor may have more axes than the slot, but not fewer. The same holds for a copy out.
static bool selectCopyIn(tt::StoreOp store) {
  SmallVector<Operation *> chain{store.getValue().getDefiningOp()};
  if (isa_and_nonnull<tt::ReshapeOp>(chain.back()))
    chain.push_back(chain.back()->getOperand(0).getDefiningOp());
  Operation *load = chain.back();
  if (!isNamed(load, "tt.descriptor_load") ||
      load->getNumOperands() - 1 < viewOf(store.getPtr()).getShape().size() ||
      !llvm::all_of(chain, [](Operation *op) { return op->hasOneUse(); }))
    return false;
  Emitter b(store);
  tw::CopyInOp::create(b, viewOf(store.getPtr()), load->getOperand(0),
                       load->getOperands().drop_front());
  store.erase();
  for (Operation *op : chain)
    op->erase();
  return true;
}

static bool selectCopyOut(tt::LoadOp load) {
  SmallVector<Operation *> chain{load};
  while (chain.back()->hasOneUse() && isa<tt::LoadOp, tt::ReshapeOp>(chain.back()))
    chain.push_back(*chain.back()->user_begin());
  Operation *store = chain.back();
  if (!isNamed(store, "tt.descriptor_store") ||
      store->getNumOperands() - 2 < viewOf(load.getPtr()).getShape().size())
    return false;
  Emitter b(store);
  tw::CopyOutOp::create(b, viewOf(load.getPtr()), store->getOperand(0),
                        store->getOperands().drop_front(2));
  for (Operation *op : llvm::reverse(chain))
    op->erase();
  return true;
}

static void selectLoad(tt::LoadOp load) {
  Emitter b(load);
  DenseI64ArrayAttr origin = findBlock(load.getPtr());
  Value value = tw::LocalLoadOp::create(
      b, load.getType(), viewOf(load.getPtr()),
      origin ? SmallVector<Value>() : buildLanes(b, load.getPtr(), load.getMask()), origin);
  if (load.getMask())
    value = b.select(load.getMask(), value,
                     load.getOther() ? Value(load.getOther()) : b.zero(load.getType()));
  load.replaceAllUsesWith(value);
  load.erase();
}

static void selectStore(tt::StoreOp store) {
  Emitter b(store);
  DenseI64ArrayAttr origin = findBlock(store.getPtr());
  bool isWhole = origin && !store.getMask();
  auto selected = tw::LocalStoreOp::create(
      b, viewOf(store.getPtr()), store.getValue(),
      isWhole ? SmallVector<Value>() : buildLanes(b, store.getPtr(), store.getMask()), origin);
  if (isWhole && store->hasAttr(tw::kAsync))
    selected->setAttr(tw::kAsync, b.getUnitAttr());
  store.erase();
}

/// Triton cannot reorder the iterations of a loop that uses pipes, so it must not be asked to.
static void dropScheduleHints(tt::FuncOp kernel) {
  kernel.walk([](Operation *op) {
    if (!isa_and_nonnull<tw::TWDialect>(op->getDialect()))
      return;
    while ((op = op->getParentOfType<scf::ForOp>()))
      for (StringRef hint : {"tt.num_stages", "tt.flatten", "tt.warp_specialize"})
        op->removeAttr(hint);
  });
}

LogicalResult selectAccesses(tt::FuncOp kernel) {
  SmallVector<Operation *> accesses;
  kernel.walk([&](Operation *op) {
    if (accessesBuffer(op))
      accesses.push_back(op);
  });
  SmallPtrSet<Operation *, 8> copiesIn;
  for (Operation *op : accesses) {
    if (!isa<tt::LoadOp, tt::StoreOp>(op))
      return op->emitError("atomics on shared memory are not supported on the GPU");
    if (suitsTma(op->getOperand(0)) && isOnlyCopiedInto(viewOf(op->getOperand(0)), accesses))
      copiesIn.insert(op);
  }
  for (Operation *op : accesses) {
    if (auto load = dyn_cast<tt::LoadOp>(op)) {
      if (!suitsTma(load.getPtr()) || !selectCopyOut(load))
        selectLoad(load);
    } else if (!copiesIn.contains(op) || !selectCopyIn(cast<tt::StoreOp>(op))) {
      selectStore(cast<tt::StoreOp>(op));
    }
  }
  eraseUnusedOperations(kernel);
  dropScheduleHints(kernel);
  return success();
}

} // namespace tilewright::nvidia
