#include "CPU/Memory/Strides.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

/// How many bytes the result of `op` lies after its first operand; null if `op` is no view of it.
static Value byteOffset(tilewright::Emitter &b, Operation *op) {
  if (auto view = dyn_cast<memref::ViewOp>(op))
    return view.getByteShift();
  if (isa<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp,
          tilewright::tw::AddressOfOp>(op))
    return b.index(0);
  auto view = dyn_cast<memref::SubViewOp>(op);
  if (!view)
    return {};
  Value offset = b.i64(0);
  for (auto [axis, index] : llvm::enumerate(view.getMixedOffsets())) {
    Value steps = b.resize(getValueOrCreateConstantIndexOp(b, b.getLoc(), index), b.getI64Type());
    offset = b.add(offset, b.mul(steps, byteStride(b, view.getSource(), axis)));
  }
  return offset;
}

void tilewright::replaceBuffersWithAddresses(func::FuncOp kernel) {
  SmallVector<std::pair<Operation *, Value>> views;
  kernel.getBody().walk([&](Operation *op) {
    Emitter b(op);
    if (Value offset = byteOffset(b, op))
      views.emplace_back(op, b.resize(offset, b.getI64Type()));
  });
  Type address = IntegerType::get(kernel.getContext(), 64);
  retypeValues(kernel, [&](Type type) { return isa<MemRefType>(type) ? address : type; });
  for (auto [view, offset] : views) {
    view->getResult(0).replaceAllUsesWith(Emitter(view).add(view->getOperand(0), offset));
    view->erase();
  }
  kernel.walk([](tw::BorrowOp op) {
    op->replaceAllUsesWith(
        ValueRange(Emitter(op).select(op.getCondition(), op.getAddress(), op->getOperand(0))));
    op.erase();
  });
}
