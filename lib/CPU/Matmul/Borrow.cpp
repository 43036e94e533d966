#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Interior.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {

bool collectOperands(Value tensor, SmallVectorImpl<OpOperand *> &operands) {
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tensor::ExpandShapeOp>(user))
      return collectOperands(user->getResult(0), operands);
    operands.push_back(&use);
    return isMatmul(user) && use.getOperandNumber() < 2;
  });
}

/// A matmul reads its left operand once for each panel of columns, and its right operand once for
/// each block of rows. The few rows of an NxK operand that a block reads stay in the cache.
static int64_t timesRead(OpOperand &operand, const Target &target) {
  auto matmul = cast<linalg::LinalgOp>(operand.getOwner());
  RegisterBlock block = RegisterBlock::of(matmul, target);
  ArrayRef<int64_t> sums = shapeOf(matmul->getResult(0)).take_back(2);
  if (operand.getOperandNumber() == 0)
    return sums[1] / block.columns;
  return isTransposed(matmul, 1) ? 1 : sums[0] / block.rows;
}

/// The read whose values `op` yields as a matrix, or null.
static tw::ReadOp matrixRead(linalg::GenericOp op) {
  if (op.getNumLoops() != 2 || !isElementwise(op))
    return {};
  auto read = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<tw::ReadOp>();
  return read && op->isProperAncestor(read) ? read : tw::ReadOp();
}

bool isDenseLoad(linalg::GenericOp op) {
  tw::ReadOp read = matrixRead(op);
  return read && StrideAnalysis().along(read.getAddress(), 0).stride ==
                     shapeOf(op.getResult(0))[1] * elementBytes(read.getType());
}

static bool isWorthBorrowing(linalg::GenericOp op, const Target &target) {
  tw::ReadOp read = matrixRead(op);
  SmallVector<OpOperand *> operands;
  if (!read || !isIndexArithmetic(op, read.getAddress()) ||
      !collectOperands(op.getResult(0), operands))
    return false;
  bool isDense = isDenseLoad(op);
  return llvm::all_of(operands, [&](OpOperand *operand) {
    Operation *last = op->getBlock()->findAncestorOpInBlock(*operand->getOwner());
    return (isDense || timesRead(*operand, target) <= target.tuning.mostReadsInPlace) &&
           std::none_of(op->getIterator(), std::next(last->getIterator()),
                        [](Operation &between) { return mayWriteMemory(&between); });
  });
}

void markBorrows(func::FuncOp kernel, const Target &target) {
  kernel.walk([&](linalg::GenericOp op) {
    if (isWorthBorrowing(op, target))
      op->setAttr(tw::kBorrowed, UnitAttr::get(op.getContext()));
  });
}

static bool isStridedMatrix(linalg::GenericOp load, tw::ReadOp read) {
  StrideAnalysis strides;
  LaneTerm adjacent{LaneTerm::Holds::Always, elementBytes(read.getType())};
  return conjunctsOf(read.getMask()).empty() && isIndexArithmetic(load, read.getAddress()) &&
         strides.along(read.getAddress(), 0).holds == LaneTerm::Holds::Always &&
         strides.along(read.getAddress(), 1) == adjacent;
}

/// `tensor`, or the matrix at `address` if `condition` holds.
static Value emitBorrow(Emitter &b, Value tensor, Value condition, Value address, Value pitch) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto buffer = MemRefType::get(
      type.getShape(), type.getElementType(),
      StridedLayoutAttr::get(b.getContext(), ShapedType::kDynamic, {ShapedType::kDynamic, 1}));
  Value own = bufferization::ToBufferOp::create(b, buffer, tensor, /*read_only=*/true);
  return bufferization::ToTensorOp::create(
      b, type, tw::BorrowOp::create(b, buffer, own, condition, address, pitch), /*restrict=*/false);
}

static LogicalResult borrow(linalg::GenericOp load) {
  auto refill = dyn_cast<scf::IfOp>(load->getParentOp());
  auto recall = refill ? refill.getCondition().getDefiningOp<tw::RecallOp>() : nullptr;
  Emitter b(recall ? refill.getOperation() : load);
  Interior interior(b, load);
  OwningOpRef<linalg::GenericOp> inside = interior.emitLoop();
  tw::ReadOp read = matrixRead(*inside);
  if (!read || !isStridedMatrix(*inside, read))
    return failure();

  auto startOfRow = [&](int64_t row) {
    IRMapping copies;
    return valueAtLane(b, read.getAddress(), {b.index(row), b.index(0)}, copies,
                       [&](Value value) { return value.getParentBlock() != inside->getBody(); });
  };
  Value address = startOfRow(0), pitch = b.sub(startOfRow(1), address);
  Value isInside = interior.emitTest();
  explain(read.getLoc(), "in place",
          "the matmul reads tiles that lie inside the tensor, and only the others are copied");
  if (recall) {
    // A copy that is used again is worth having: its rows do not compete for the cache.
    Value isBorrowed = b.both(isInside, b.negate(recall.getIsKept()));
    refill.getConditionMutable().assign(b.both(recall.getIsStale(), b.negate(isBorrowed)));
    b.setInsertionPointAfter(refill);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(refill->getUses()));
    Value operand = emitBorrow(b, refill.getResult(0), isBorrowed, address, pitch);
    for (OpOperand *use : uses)
      use->set(operand);
    return success();
  }
  Value copied = b.branch(
      isInside, load.getResultTypes(), [&] { return SmallVector<Value>(load.getOutputs()); },
      [&] { return SmallVector<Value>(b.clone(*load)->getResults()); })[0];
  b.setLoc(read.getLoc());
  replaceOperation(load, emitBorrow(b, copied, isInside, address, pitch));
  return success();
}

void borrowOperands(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp op) {
    if (op->hasAttr(tw::kBorrowed) && failed(borrow(op)))
      op->removeAttr(tw::kBorrowed);
  });
}

} // namespace tilewright
