#include "CPU/Vectorize/Vectorize.h"

#include "Analysis/Bodies.h"
#include "CPU/Vectorize/Memory.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

static void lowerScalarAccess(Operation *op, const Target &target) {
  if (!isa<tw::ReadOp, tw::WriteOp, memref::LoadOp, memref::StoreOp>(op))
    return;
  Emitter b(op);
  MemoryEmitter memory(b, target);
  auto load = [&](Value address) {
    return SmallVector<Value>{memory.load(op->getResult(0).getType(), memory.pointer(address))};
  };
  if (auto read = dyn_cast<tw::ReadOp>(op)) {
    op->replaceAllUsesWith(b.branch(
        read.getMask(), read.getType(), [&] { return load(read.getAddress()); },
        [&] { return SmallVector<Value>{read.getOther()}; }));
  } else if (auto write = dyn_cast<tw::WriteOp>(op)) {
    b.branch(write.getMask(), {}, [&] {
      memory.store(write.getValue(), memory.pointer(write.getAddress()));
      return SmallVector<Value>();
    });
  } else if (auto update = dyn_cast<memref::StoreOp>(op)) {
    memory.store(update.getValue(),
                 memory.pointer(memory.addressOf(update.getMemRef(), update.getIndices())));
  } else {
    auto element = cast<memref::LoadOp>(op);
    op->replaceAllUsesWith(load(memory.addressOf(element.getMemRef(), element.getIndices())));
  }
  op->erase();
}

static void vectorizeStrip(linalg::GenericOp op, const Target &target, AccessRemarks &remarks) {
  Strip strip(op, target);
  Emitter b(op);
  emitStrip(b, strip, target);
  remarks.collect(strip);
  op.erase();
}

static bool isStrip(linalg::GenericOp op) {
  return llvm::count_if(op.getStaticLoopRanges(), [](int64_t extent) { return extent != 1; }) <= 1;
}

LogicalResult vectorize(func::FuncOp kernel, const Target &target) {
  SmallVector<linalg::LinalgOp> operations;
  kernel.walk([&](linalg::LinalgOp op) { operations.push_back(op); });
  for (Operation *op : operations) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    bool isKnown = generic ? isStrip(generic) : isa<linalg::TransposeOp>(op);
    if (!isKnown || op->getNumResults() != 0 || cast<linalg::LinalgOp>(op).hasDynamicShape())
      return op->emitOpError("must be tiled for the CPU and bufferized before it is vectorized");
  }

  AccessRemarks remarks;
  for (Operation *op : operations) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      vectorizeStrip(generic, target, remarks);
    else
      vectorizeTranspose(cast<linalg::TransposeOp>(op), target);
  }
  remarks.emit();
  eraseUnusedOperations(kernel);
  kernel.walk([&](Operation *op) { lowerScalarAccess(op, target); });
  return success();
}

} // namespace tilewright
