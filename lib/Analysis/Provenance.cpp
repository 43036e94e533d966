#include "Analysis/Provenance.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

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
  if (isa_and_nonnull<tt::GatherOp>(op))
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
  SetVector<Value> reached;
  reached.insert(integer);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (isa_and_nonnull<tt::PtrToIntOp>(op))
      return true;
    if (isOffsetting(op))
      reached.insert_range(op->getOperands());
    else
      reached.insert_range(copiedFrom(reached[next]));
  }
  return false;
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
  SetVector<Value> reached;
  reached.insert(pointers);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    SmallVector<Value> sources = addressSources(value);
    reached.insert_range(sources);
    if (!sources.empty() || value.getDefiningOp<ub::PoisonOp>())
      continue;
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
