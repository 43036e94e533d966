#include "Transforms/Transforms.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tilewright {

static Value asBuffer(ImplicitLocOpBuilder &builder, Value input) {
  auto type = dyn_cast<RankedTensorType>(input.getType());
  if (!type)
    return input;
  return bufferization::ToBufferOp::create(
      builder, bufferization::getMemRefTypeWithFullyDynamicLayout(type), input, /*read_only=*/true);
}

/// A copy, since fusion may move the reader of a tensor past a write to the memref.
static Value asTensor(ImplicitLocOpBuilder &builder, Value input) {
  auto buffer = dyn_cast<MemRefType>(input.getType());
  if (!buffer)
    return input;
  auto type = RankedTensorType::get(buffer.getShape(), buffer.getElementType());
  Value contents = bufferization::ToTensorOp::create(builder, type, input, /*restrict=*/true);
  return bufferization::AllocTensorOp::create(builder, type, ValueRange(), contents);
}

LogicalResult normalizeMixedOperands(Operation *root) {
  WalkResult result = root->walk([](linalg::LinalgOp op) -> WalkResult {
    // Nothing is verified yet, so the accessors need this check first.
    if (op->hasTrait<OpTrait::AttrSizedOperandSegments>() &&
        failed(OpTrait::impl::verifyOperandSizeAttr(op, "operandSegmentSizes")))
      return failure();
    if (op->getNumOperands() == 0)
      return success();
    auto outputs = op.getDpsInits().getTypes();
    bool writesMemory = llvm::any_of(outputs, llvm::IsaPred<MemRefType>);
    if (writesMemory && llvm::any_of(outputs, llvm::IsaPred<TensorType>))
      return op.emitOpError("mixes tensor and memref outputs, which one loop nest cannot write "
                            "back; make them all tensors or all memrefs");
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    for (OpOperand *input : op.getDpsInputOperands())
      if (!outputs.empty())
        input->set(writesMemory ? asBuffer(builder, input->get())
                                : asTensor(builder, input->get()));
    return success();
  });
  return failure(result.wasInterrupted());
}

} // namespace tilewright
