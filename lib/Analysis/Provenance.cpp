#include "Analysis/Provenance.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

Provenance Provenance::of(Value pointers) {
  Provenance found;
  for (Value value : originsOf(pointers, addressSources)) {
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
