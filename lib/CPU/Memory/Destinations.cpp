#include "Analysis/Bodies.h"
#include "CPU/Memory/Transforms.h"
#include "Dialect/Generics.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using bufferization::AllocTensorOp;

namespace tilewright {

static bool isTensor(Value value) { return isa<RankedTensorType>(value.getType()); }

static bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

static Value allocate(Emitter &b, Type type) {
  return AllocTensorOp::create(b, cast<RankedTensorType>(type), ValueRange());
}

/// `source`, copied into `destination` just before `user`; into a new allocation if that is null.
static Value copyBefore(Operation *user, Value source, Value destination = {}) {
  Emitter b(user);
  // A splat is cheaper to make again than to copy.
  Value scalar = splatValue(source);
  auto body = std::make_unique<Block>();
  SmallVector<LaneOperand> inputs;
  if (!scalar) {
    scalar = body->addArgument(getElementTypeOrSelf(source), b.getLoc());
    inputs.emplace_back(source);
  }
  body->addArgument(scalar.getType(), b.getLoc());
  b.setInsertionPointToEnd(body.get());
  linalg::YieldOp::create(b, scalar);
  b.setInsertionPoint(user);
  destination = destination ? destination : allocate(b, source.getType());
  return createGeneric(b, shapeOf(source), inputs, {destination}, std::move(body)).getResult(0);
}

/// The operand whose memory `value` shares as the result of an update in place, or null.
static OpOperand *updatedOperand(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return nullptr;
  if (auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
    return op.getTiedOpOperand(result);
  if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
    return loop.getTiedLoopInit(result);
  return nullptr;
}

/// The value that the chain of updates ending in `value` starts from, and its first update.
static std::pair<Value, OpOperand *> originOf(Value value) {
  OpOperand *first = nullptr;
  while (OpOperand *updated = updatedOperand(value)) {
    first = updated;
    value = updated->get();
  }
  return {value, first};
}

static bool isAllocatedIn(Value value, Block *block) {
  return value.getDefiningOp<AllocTensorOp>() && value.getParentBlock() == block;
}

/// Whether each lane has its own element of `operand`. Fusion indexes an axis of one lane by 0.
static bool isLaneForLane(linalg::GenericOp op, OpOperand &operand) {
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  AffineMap map = op.getMatchingIndexingMap(&operand);
  return llvm::equal(shape, op.getStaticLoopRanges()) &&
         llvm::all_of(llvm::seq<unsigned>(shape.size()), [&](unsigned axis) {
           return shape[axis] == 1 ||
                  map.getResult(axis) == getAffineDimExpr(axis, op.getContext());
         });
}

/// Whether `writer` may put its operand `destination` where `old` is: nothing reads `old` after
/// it, and it reads `old` itself only lane for lane.
static bool isDeadAt(Value old, OpOperand &destination) {
  Operation *writer = destination.getOwner();
  return llvm::all_of(old.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (&use == &destination)
      return true;
    if (auto generic = dyn_cast<linalg::GenericOp>(user); generic && user == writer)
      return generic.isDpsInput(&use) && isLaneForLane(generic, use) &&
             isLaneForLane(generic, destination);
    // These give out another name for the same memory.
    if (isReshape(user))
      return isDeadAt(user->getResult(0), destination);
    if (auto op = dyn_cast<DestinationStyleOpInterface>(user);
        (op && op.isDpsInit(&use)) || isa<LoopLikeOpInterface>(user))
      return false;
    user = writer->getBlock()->findAncestorOpInBlock(*user);
    return user && user->isBeforeInBlock(writer);
  });
}

/// Makes sure that the owner of `operand` may overwrite it.
static void makePrivate(OpOperand &operand) {
  Value value = operand.get();
  Operation *user = operand.getOwner();
  Value origin = originOf(value).first;
  bool isOwned = isAllocatedIn(origin, user->getBlock()) ||
                 (isa<BlockArgument>(origin) && origin.getParentBlock() == user->getBlock());
  if (!isOwned || !isDeadAt(value, operand))
    operand.set(copyBefore(user, value));
}

/// Makes each of `yielded` that has a slot end up in it.
static void deliver(MutableArrayRef<OpOperand> yielded, ArrayRef<Value> slots) {
  SmallVector<std::pair<OpOperand *, Value>> copies;
  for (auto [operand, slot] : llvm::zip_equal(yielded, slots)) {
    if (!slot)
      continue;
    Block *block = operand.getOwner()->getBlock();
    auto [origin, first] = originOf(operand.get());
    if (origin == slot)
      continue;
    if (first && isAllocatedIn(origin, block) && origin.getType() == slot.getType() &&
        Value(slot).getParentBlock() == block && isDeadAt(slot, *first))
      first->set(slot);
    else
      copies.emplace_back(&operand, slot);
  }
  // The copies happen at once, in effect: a source that may live in a slot is saved first.
  for (auto [operand, slot] : copies) {
    Value source = operand->get();
    while (isReshape(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (copies.size() > 1 && slot.getParentBlock() == operand->getOwner()->getBlock() &&
        !originOf(source).first.getDefiningOp<AllocTensorOp>())
      operand->set(copyBefore(operand->getOwner(), operand->get()));
  }
  for (auto [operand, slot] : copies)
    operand->set(copyBefore(operand->getOwner(), operand->get(), slot));
}

static SmallVector<Value> tensorsOrNull(ValueRange values) {
  return llvm::map_to_vector(values, [](Value value) { return isTensor(value) ? value : Value(); });
}

/// Both branches write their results into allocations made ahead of the `if`.
static void assignBranches(scf::IfOp op) {
  Emitter b(op);
  for (OpResult result : op.getResults()) {
    if (!isTensor(result))
      continue;
    Value slot = allocate(b, result.getType());
    for (scf::YieldOp yield : {op.thenYield(), op.elseYield()}) {
      OpOperand &operand = yield->getOpOperand(result.getResultNumber());
      auto [origin, first] = originOf(operand.get());
      if (first && isAllocatedIn(origin, yield->getBlock()))
        first->set(slot);
      else
        operand.set(copyBefore(yield, operand.get(), slot));
    }
  }
}

/// The two regions of a `while` need not carry the same values, so the first hands copies to the
/// second, unless it passes its own arguments on in order.
static void assignWhile(scf::WhileOp op) {
  MutableArrayRef<OpOperand> forwarded = op.getConditionOp()->getOpOperands().drop_front();
  MutableArrayRef<OpOperand> yielded = op.getYieldOp()->getOpOperands();
  if (llvm::equal(op.getConditionOp().getArgs(), op.getBeforeArguments()))
    return deliver(yielded, tensorsOrNull(op.getAfterArguments()));
  Emitter b(op);
  for (OpOperand &operand : forwarded)
    if (isTensor(operand.get()))
      operand.set(
          copyBefore(operand.getOwner(), operand.get(), allocate(b, operand.get().getType())));
  for (auto [operand, init] : llvm::zip_equal(yielded, op.getInits()))
    if (isTensor(init))
      operand.set(copyBefore(operand.getOwner(), operand.get(), init));
}

/// The time that MLIR takes to bufferize doubles with each nested loop that carries tensors.
static LogicalResult checkLoopDepth(func::FuncOp kernel) {
  constexpr int kDeepestLoops = 20; // Python nests the loops of one function no deeper.
  auto visit = [&](LoopLikeOpInterface loop) -> WalkResult {
    int depth = 0;
    for (Operation *op = loop; op; op = op->getParentOfType<LoopLikeOpInterface>())
      depth += llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
    if (depth <= kDeepestLoops)
      return WalkResult::advance();
    return loop.emitError("loops that carry blocks nest more than ") << kDeepestLoops << " deep";
  };
  return failure(kernel.walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

LogicalResult assignDestinations(func::FuncOp kernel) {
  if (failed(checkLoopDepth(kernel)))
    return failure();
  kernel.walk([](linalg::LinalgOp op) {
    Emitter b(op);
    for (OpOperand &operand : op->getOpOperands())
      if (operand.get().getDefiningOp<tensor::EmptyOp>())
        operand.set(allocate(b, operand.get().getType()));
  });

  // Initial values first, from the outside in, so that every chain of updates is complete before
  // any is redirected.
  SmallVector<Operation *> operations;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<linalg::ContractionOpInterface, scf::ForOp, scf::WhileOp, scf::IfOp>(op))
      operations.push_back(op);
  });
  for (Operation *op : operations)
    for (OpOperand &operand : op->getOpOperands().drop_front(isa<linalg::LinalgOp>(op) ? 2 : 0))
      if (isTensor(operand.get()))
        makePrivate(operand);

  for (Operation *op : llvm::reverse(operations)) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      deliver(loop.getBody()->getTerminator()->getOpOperands(),
              tensorsOrNull(loop.getRegionIterArgs()));
    else if (auto whileOp = dyn_cast<scf::WhileOp>(op))
      assignWhile(whileOp);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      assignBranches(branch);
  }
  eraseUnusedOperations(kernel);
  return success();
}

} // namespace tilewright
