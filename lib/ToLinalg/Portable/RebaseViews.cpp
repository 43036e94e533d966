#include "ToLinalg/Portable/Steps.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tilewright {

static MemRefType withOffset(MemRefType type, int64_t offset) {
  auto layout = StridedLayoutAttr::get(type.getContext(), offset, type.getStridesAndOffset().first);
  return MemRefType::Builder(type).setLayout(layout);
}

/// Gives `rebased`, which has the same elements as `old`, to the users that take any layout.
static void propagate(Value old, Value rebased) {
  for (OpOperand &use : llvm::make_early_inc_range(old.getUses())) {
    Operation *user = use.getOwner();
    if (auto subview = dyn_cast<memref::SubViewOp>(user)) {
      MemRefType full = memref::SubViewOp::inferResultType(
          cast<MemRefType>(rebased.getType()), subview.getMixedOffsets(), subview.getMixedSizes(),
          subview.getMixedStrides());
      auto copy = cast<memref::SubViewOp>(Emitter(user).clone(*user));
      copy.getSourceMutable().assign(rebased);
      copy.getResult().setType(withOffset(subview.getType(), full.getStridesAndOffset().second));
      propagate(subview, copy);
    } else if (isa<memref::LoadOp, memref::CopyOp, memref::DimOp, memref::AtomicRMWOp,
                   linalg::LinalgOp>(user) ||
               (isa<memref::StoreOp>(user) && use.getOperandNumber() == 1)) {
      use.set(rebased);
    }
  }
  for (Value view : {old, rebased})
    if (view.use_empty())
      view.getDefiningOp()->erase();
}

static void rebase(memref::ReinterpretCastOp cast, memref::ViewOp array) {
  Emitter b(cast);
  Type element = cast.getType().getElementType();
  Value offset = getValueOrCreateConstantIndexOp(b, b.getLoc(), cast.getMixedOffsets()[0]);
  Value shift = b.add(array.getByteShift(), b.mul(offset, elementBytes(element)));
  Value count =
      array.getSizes().empty() ? b.index(array.getType().getNumElements()) : array.getSizes()[0];
  MemRefType rest = MemRefType::Builder(array.getType()).setShape({ShapedType::kDynamic});
  Value moved = memref::ViewOp::create(b, rest, array.getSource(), shift, b.sub(count, offset));
  propagate(cast, memref::ReinterpretCastOp::create(b, withOffset(cast.getType(), 0), moved,
                                                    b.getIndexAttr(0), cast.getMixedSizes(),
                                                    cast.getMixedStrides()));
  if (moved.use_empty())
    moved.getDefiningOp()->erase();
}

void rebaseViews(Operation *root) {
  for (auto cast : findOperations<memref::ReinterpretCastOp>(root)) {
    auto array = cast.getSource().getDefiningOp<memref::ViewOp>();
    if (array && array.getType().getRank() == 1 && cast.getType().getElementType().isIntOrFloat() &&
        !isZeroInteger(cast.getMixedOffsets()[0]))
      rebase(cast, array);
  }
}

} // namespace tilewright
