#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/AtomicRef.h"
#include "ToLinalg/Conversions.h"

using namespace mlir;

namespace tilewright {

using Ordering = AtomicRef::Ordering;

static Ordering orderingOf(tt::MemSemantic semantic) {
  switch (semantic) {
  case tt::MemSemantic::RELAXED:
    return Ordering::monotonic;
  case tt::MemSemantic::ACQUIRE:
    return Ordering::acquire;
  case tt::MemSemantic::RELEASE:
    return Ordering::release;
  case tt::MemSemantic::ACQUIRE_RELEASE:
    break;
  }
  return Ordering::acq_rel;
}

/// Gives `access` where `mask` holds, and `other` elsewhere.
static SmallVector<Value> ifLive(Emitter &b, Value mask, Value other,
                                 function_ref<Value()> access) {
  return b.branch(
      mask, other.getType(), [&] { return SmallVector<Value>{access()}; },
      [&] { return SmallVector<Value>{other}; });
}

Converted convertMemoryAccess(Emitter &b, Operation *op) {
  if (!tt::isAccess(op))
    return std::nullopt;
  Value address = op->getOperand(0);
  ArrayRef<int64_t> shape = shapeOf(address);
  Type element = getElementTypeOrSelf(isa<tt::StoreOp>(op) ? op->getOperand(1) : op->getResult(0));
  auto maskOr = [&](Value mask) { return mask ? mask : b.boolean(true); };

  if (auto load = dyn_cast<tt::LoadOp>(op)) {
    // Triton leaves masked lanes undefined. GPUs give zero, and kernels have come to rely on it.
    Value other = load.getOther() ? load.getOther() : b.zero(element);
    return mapLanes(b, shape, {address, maskOr(load.getMask()), other}, [&](ValueRange in) {
      if (load.getIsVolatile())
        return ifLive(b, in[1], in[2], [&] { return AtomicRef(b, in[0], element).readVolatile(); });
      return SmallVector<Value>{tw::ReadOp::create(b, element, in[0], in[1], in[2])};
    });
  }
  if (auto store = dyn_cast<tt::StoreOp>(op))
    return mapLanes(b, shape, {store.getValue(), address, maskOr(store.getMask())},
                    [&](ValueRange in) {
                      tw::WriteOp::create(b, in[0], in[1], in[2]);
                      return SmallVector<Value>();
                    });
  if (auto update = dyn_cast<tt::AtomicRMWOp>(op))
    return mapLanes(b, shape, {address, update.getVal(), maskOr(update.getMask())},
                    [&](ValueRange in) {
                      return ifLive(b, in[2], b.zero(element), [&] {
                        return AtomicRef(b, in[0], element)
                            .update(update.getAtomicRmwOp(), in[1], orderingOf(update.getSem()),
                                    /*isVolatile=*/update.getScope() == tt::MemSyncScope::SYSTEM);
                      });
                    });
  auto swap = cast<tt::AtomicCASOp>(op);
  return mapLanes(b, shape, {address, swap.getCmp(), swap.getVal()}, [&](ValueRange in) {
    return SmallVector<Value>{
        AtomicRef(b, in[0], element).compareAndSwap(in[1], in[2], orderingOf(swap.getSem()))};
  });
}

} // namespace tilewright
