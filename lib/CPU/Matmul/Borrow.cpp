#include "CPU/Matmul/Borrow.h"

#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Fusion/Interior.h"
#include "CPU/Matmul/RegisterBlock.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {

/// A factor that is read more often is worth its copy, since the user's pitch may put all of its
/// rows in a few sets of the cache.
static constexpr int64_t kMostPasses = 5;
static constexpr StringLiteral kBorrowed = "tw.borrowed";

/// Adds the factors that `tensor` becomes. False if it has any other use.
static bool collectFactors(Value tensor, SmallVectorImpl<OpOperand *> &factors) {
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tensor::ExpandShapeOp>(user))
      return collectFactors(user->getResult(0), factors);
    factors.push_back(&use);
    return isProduct(user) && use.getOperandNumber() < 2;
  });
}

/// How often a product reads its factor: the left for each panel of columns, and the right for
/// each block of rows.
static int64_t passesOver(OpOperand &factor, const Target &target) {
  auto product = cast<linalg::LinalgOp>(factor.getOwner());
  RegisterBlock block = RegisterBlock::of(product, target);
  ArrayRef<int64_t> sums = shapeOf(product->getResult(0)).take_back(2);
  return factor.getOperandNumber() == 0 ? sums[1] / block.columns : sums[0] / block.rows;
}

static bool isWorthBorrowing(linalg::GenericOp op, const Target &target) {
  if (op.getNumLoops() != 2 || !isElementwise(op))
    return false;
  auto read = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<tw::ReadOp>();
  SmallVector<OpOperand *> factors;
  if (!read || !op->isProperAncestor(read) || !collectFactors(op.getResult(0), factors))
    return false;
  bool isDense = StrideAnalysis().along(read.getAddress(), 0).stride ==
                 shapeOf(op.getResult(0))[1] * elementBytes(read.getType());
  return llvm::all_of(factors, [&](OpOperand *factor) {
    Operation *last = op->getBlock()->findAncestorOpInBlock(*factor->getOwner());
    return (isDense || passesOver(*factor, target) <= kMostPasses) &&
           std::none_of(op->getIterator(), std::next(last->getIterator()),
                        [](Operation &between) { return mayWriteMemory(&between); });
  });
}

void markFactorsToBorrow(func::FuncOp kernel, const Target &target) {
  kernel.walk([&](linalg::GenericOp op) {
    if (isWorthBorrowing(op, target))
      op->setAttr(kBorrowed, UnitAttr::get(op.getContext()));
  });
}

static bool isMatrix(linalg::GenericOp load, tw::ReadOp read) {
  StrideAnalysis lanes;
  LaneTerm adjacent{LaneTerm::Holds::Always, elementBytes(read.getType())};
  return conjunctsOf(read.getMask()).empty() && isIndexArithmetic(load, read.getAddress()) &&
         lanes.along(read.getAddress(), 0).holds == LaneTerm::Holds::Always &&
         lanes.along(read.getAddress(), 1) == adjacent;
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

LogicalResult borrow(linalg::GenericOp load) {
  if (!load->removeAttr(kBorrowed))
    return failure();
  Emitter b(load);
  Interior interior(b, load);
  OwningOpRef<linalg::GenericOp> inside = interior.emitLoop();
  auto read = inside->getBody()->getTerminator()->getOperand(0).getDefiningOp<tw::ReadOp>();
  if (!isMatrix(*inside, read))
    return failure();

  auto startOfRow = [&](int64_t row) {
    IRMapping copies;
    return valueAtLane(b, read.getAddress(), {b.index(row), b.index(0)}, copies,
                       [&](Value value) { return value.getParentBlock() != inside->getBody(); });
  };
  Value address = startOfRow(0), pitch = b.sub(startOfRow(1), address);
  Value isInside = interior.emitTest();
  Value copied = b.branch(
      isInside, load.getResultTypes(), [&] { return SmallVector<Value>(load.getOutputs()); },
      [&] { return SmallVector<Value>(b.clone(*load)->getResults()); })[0];
  b.setLoc(read.getLoc());
  load.getResult(0).replaceAllUsesWith(emitBorrow(b, copied, isInside, address, pitch));
  load.erase();
  return success();
}

} // namespace tilewright
