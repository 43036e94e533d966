#include "Dialect/TT/Ops.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright {
namespace {

tt::MakeTensorPtrOp findDescriptor(Value block) {
  while (auto advance = block.getDefiningOp<tt::AdvanceOp>())
    block = advance.getPtr();
  return block.getDefiningOp<tt::MakeTensorPtrOp>();
}

Value offsetAlong(ImplicitLocOpBuilder &b, Value block, unsigned axis) {
  if (auto advance = block.getDefiningOp<tt::AdvanceOp>())
    return b.createOrFold<arith::AddIOp>(offsetAlong(b, advance.getPtr(), axis),
                                         advance.getOffsets()[axis]);
  return findDescriptor(block).getOffsets()[axis];
}

struct Lanes {
  Value pointers;
  Value mask; ///< Null if no axis is checked.
};

Lanes expand(ImplicitLocOpBuilder &b, Value block, ArrayRef<int32_t> checkedAxes) {
  tt::MakeTensorPtrOp descriptor = findDescriptor(block);
  auto blockType = cast<RankedTensorType>(tt::getPointeeType(block.getType()));
  auto pointersType = blockType.clone(descriptor.getBase().getType());
  Lanes lanes{tt::SplatOp::create(b, pointersType, descriptor.getBase()), Value()};

  for (int32_t axis : llvm::seq<int32_t>(blockType.getRank())) {
    int64_t size = blockType.getDimSize(axis);
    auto lineType = RankedTensorType::get({size}, b.getI64Type());
    auto splat = [&](Value scalar) -> Value { return tt::SplatOp::create(b, lineType, scalar); };
    auto spread = [&](Value line) -> Value {
      for (int32_t other : llvm::seq<int32_t>(blockType.getRank()))
        if (other != axis)
          line = tt::ExpandDimsOp::create(b, line, other);
      Type type = blockType.clone(getElementTypeOrSelf(line));
      return type == line.getType() ? line : tt::BroadcastOp::create(b, type, line);
    };

    Value range = tt::MakeRangeOp::create(b, lineType.clone(b.getI32Type()), 0, size);
    Value first = b.createOrFold<arith::ExtSIOp>(b.getI64Type(), offsetAlong(b, block, axis));
    Value lane = arith::ExtSIOp::create(b, lineType, range);
    Value index = arith::AddIOp::create(b, splat(first), lane);
    Value offsets = arith::MulIOp::create(b, index, splat(descriptor.getStrides()[axis]));
    lanes.pointers = tt::AddPtrOp::create(b, pointersType, lanes.pointers, spread(offsets));
    if (!llvm::is_contained(checkedAxes, axis))
      continue;

    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(lineType));
    Value above = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, index, zero);
    Value below = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index,
                                        splat(descriptor.getShape()[axis]));
    Value inside = spread(arith::AndIOp::create(b, above, below));
    lanes.mask = lanes.mask ? arith::AndIOp::create(b, lanes.mask, inside) : inside;
  }
  return lanes;
}

Value padding(ImplicitLocOpBuilder &b, tt::LoadOp load) {
  auto type = cast<RankedTensorType>(load.getType());
  auto real = dyn_cast<FloatType>(type.getElementType());
  if (real && load.getPadding() == tt::PaddingOption::PAD_NAN)
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(type, APFloat::getQNaN(real.getFloatSemantics())));
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

} // namespace

LogicalResult expandBlockPointers(Operation *root) {
  SmallVector<Operation *> accesses, definitions;
  WalkResult checked = root->walk([&](Operation *op) -> WalkResult {
    if (isa<tt::MakeTensorPtrOp, tt::AdvanceOp>(op))
      definitions.push_back(op);
    if (!isa<tt::LoadOp, tt::StoreOp>(op) || !tt::isBlockPointer(op->getOperand(0).getType()))
      return success();
    if (!findDescriptor(op->getOperand(0)))
      return op->emitError("this block pointer does not come from a tt.make_tensor_ptr");
    if (op->getNumOperands() + op->getNumResults() != 2)
      return op->emitError("a block pointer takes boundaryCheck and padding, not a mask");
    accesses.push_back(op);
    return success();
  });
  if (checked.wasInterrupted())
    return failure();

  for (Operation *op : accesses) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto load = dyn_cast<tt::LoadOp>(op)) {
      Lanes lanes = expand(b, load.getPtr(), load.getBoundaryCheck());
      auto plain = tt::LoadOp::create(b, lanes.pointers, lanes.mask,
                                      lanes.mask ? padding(b, load) : Value());
      plain.setIsVolatile(load.getIsVolatile());
      op->replaceAllUsesWith(plain);
    } else {
      auto store = cast<tt::StoreOp>(op);
      Lanes lanes = expand(b, store.getPtr(), store.getBoundaryCheck());
      tt::StoreOp::create(b, lanes.pointers, store.getValue(), lanes.mask);
    }
    op->erase();
  }
  for (Operation *op : llvm::reverse(definitions))
    if (op->use_empty())
      op->erase();
  return success();
}

} // namespace tilewright
