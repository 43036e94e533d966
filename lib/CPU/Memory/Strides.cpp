#include "CPU/Memory/Strides.h"

#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilewright {

Value byteStride(Emitter &b, Value buffer, unsigned axis) {
  auto type = cast<MemRefType>(buffer.getType());
  if (int64_t stride = type.getStridesAndOffset().first[axis]; ShapedType::isStatic(stride))
    return b.i64(stride * elementBytes(type));

  Operation *view = buffer.getDefiningOp();
  if (auto borrow = dyn_cast<tw::BorrowOp>(view)) {
    Value own = byteStride(b, borrow.getBuffer(), axis);
    return b.select(borrow.getCondition(), borrow.getPitch(), own);
  }
  // Slices keep the pitch, and so does cutting a row into groups.
  return byteStride(b, view->getOperand(0), axis);
}

} // namespace tilewright
