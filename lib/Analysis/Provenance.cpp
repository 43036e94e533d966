#include "Analysis/Provenance.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

bool movesLanes(Operation *op) {
  return isa_and_nonnull<tt::SplatOp, tt::UnsplatOp, tt::BroadcastOp, tt::ExpandDimsOp,
                         tt::ReshapeOp, tt::TransOp, tt::CatOp, tt::JoinOp, tt::SplitOp>(op);
}

static SmallVector<Value> copiedFrom(Value value) {
  Operation *op = value.getDefiningOp();
  if (movesLanes(op))
    return op->getOperands();
  if (isa_and_nonnull<tt::GatherOp, ttg::ConvertLayoutOp>(op))
    return {op->getOperand(0)};
  if (auto lane = dyn_cast<BlockArgument>(value))
    if (auto map = dyn_cast<tt::MapElementwiseOp>(lane.getOwner()->getParentOp()))
      return {map.getOperand(lane.getArgNumber() / map.getPack())};
  return forwardedFrom(value);
}

static bool isOffsetting(Operation *op) {
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::AndIOp>(op);
}

static bool mayBeAddress(Value integer) {
  auto sourcesOf = [](Value value) -> SmallVector<Value> {
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<tt::PtrToIntOp>(op))
      return {};
    return isOffsetting(op) ? op->getOperands() : copiedFrom(value);
  };
  return llvm::any_of(originsOf(integer, sourcesOf),
                      [](Value origin) { return origin.getDefiningOp<tt::PtrToIntOp>(); });
}

SmallVector<Value> addressSources(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<tt::AddPtrOp, tt::AdvanceOp, tt::MakeTensorPtrOp, tt::BitcastOp,
                      tt::IntToPtrOp, tt::PtrToIntOp>(op))
    return {op->getOperand(0)};
  if (!isOffsetting(op))
    return copiedFrom(value);
  bool isLeft = mayBeAddress(op->getOperand(0)), isRight = mayBeAddress(op->getOperand(1));
  if (isLeft == isRight || (isRight && isa<arith::SubIOp>(op)))
    return {};
  return {op->getOperand(isLeft ? 0 : 1)};
}

/// The conversion to linalg puts the address on the left of each sum, and the offset on the right.
static SmallVector<Value> convertedSources(Value address) {
  if (auto argument = dyn_cast<BlockArgument>(address)) {
    if (auto generic = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp()))
      return {generic.getOperand(argument.getArgNumber())};
    return forwardedFrom(address);
  }
  Operation *op = address.getDefiningOp();
  if (isa<arith::AddIOp, tensor::ExtractOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return {op->getOperand(0)};
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return {fill.value()};
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return {
        generic.getBody()->getTerminator()->getOperand(cast<OpResult>(address).getResultNumber())};
  return forwardedFrom(address);
}

SmallVector<Value> basesOf(Value pointers) { return originsOf(pointers, addressSources); }

Value baseOfAddress(Value address) {
  SmallVector<Value> bases = originsOf(address, convertedSources);
  return bases.size() == 1 ? bases.front() : Value();
}

Provenance Provenance::of(Value pointers) {
  Provenance found;
  for (Value value : basesOf(pointers)) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (argument && isa<tt::PointerType>(value.getType()) &&
        isa<tt::FuncOp>(argument.getOwner()->getParentOp()))
      found.arguments.push_back(argument);
    else
      found.isOpen = true;
  }
  llvm::sort(found.arguments,
             [](BlockArgument a, BlockArgument b) { return a.getArgNumber() < b.getArgNumber(); });
  return found;
}

bool Provenance::mayOverlap(const Provenance &other) const {
  return (isOpen && other.isOpen) || llvm::any_of(arguments, [&](BlockArgument argument) {
           return llvm::is_contained(other.arguments, argument);
         });
}

} // namespace tilewright
