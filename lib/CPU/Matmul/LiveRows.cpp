#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace tilewright {
namespace {

using Stores = llvm::SmallSetVector<linalg::GenericOp, 2>;

bool isPlainMatmul(Operation *op) { return isMatmul(op) && shapeOf(op->getResult(0)).size() == 2; }

/// Follows the rows of some tensors to the stores that they end in.
class RowFlow {
public:
  /// Fails if a row affects anything but the same row of a store.
  static FailureOr<RowFlow> from(ValueRange tensors, Operation *producer) {
    RowFlow flow(tensors, producer);
    for (size_t next = 0; next < flow.tensors.size(); ++next)
      for (OpOperand &use : Value(flow.tensors[next]).getUses())
        if (!flow.follow(use))
          return failure();
    return flow;
  }

  Stores stores;
  /// The producer, or the outermost loop that carries its rows from one iteration to the next.
  Operation *start;

private:
  RowFlow(ValueRange first, Operation *producer) : start(producer) { tensors.insert_range(first); }

  bool follow(OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto generic = dyn_cast<linalg::GenericOp>(user))
      return followInto(generic, use);
    if (auto groups = dyn_cast<tensor::ExpandShapeOp>(user)) {
      tensors.insert(groups);
      return groups.getReassociationIndices().front().size() == 1;
    }
    if (isa<linalg::TransposeOp>(user)) { // Only one that packs a left operand.
      tensors.insert(user->getResult(0));
      return llvm::all_of(user->getUses(), [](OpOperand &packed) {
        return isa<linalg::ContractOp>(packed.getOwner()) && packed.getOperandNumber() == 0;
      });
    }
    if (isPlainMatmul(user)) {
      tensors.insert(user->getResult(0));
      return use.getOperandNumber() == 2 ||
             (use.getOperandNumber() == 0 &&
              (isa<linalg::ContractOp>(user) || !isTransposed(cast<linalg::LinalgOp>(user), 0)));
    }
    if (auto loop = dyn_cast<scf::ForOp>(user)) {
      tensors.insert_range(
          ValueRange{loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)});
      return true;
    }
    Operation *parent = user->getParentOp();
    if (!isa<scf::YieldOp>(user) || !isa<scf::ForOp, scf::IfOp>(parent))
      return false;
    tensors.insert(parent->getResult(use.getOperandNumber()));
    if (auto loop = dyn_cast<scf::ForOp>(parent)) {
      tensors.insert(loop.getRegionIterArg(use.getOperandNumber()));
      start = loop->isAncestor(start) ? loop : start;
    }
    return true;
  }

  bool followInto(linalg::GenericOp op, OpOperand &use) {
    auto keepsRows = [&](OpOperand &operand) {
      AffineMap map = op.getMatchingIndexingMap(&operand);
      return map.getNumResults() > 0 && map.getResult(0) == getAffineDimExpr(0, op.getContext());
    };
    // A skipped row holds anything, which must not decide what is loaded.
    auto isIndependent = [&](tw::ReadOp read) {
      return isIndexArithmetic(op, read.getAddress()) && isIndexArithmetic(op, read.getMask());
    };
    auto combine = firstInBody<tw::CombineOp>(op);
    if (!isVectorizable(op) || !keepsRows(use) ||
        !llvm::all_of(op.getDpsInitsMutable(), keepsRows) || (combine && reductionAxis(op) == 0) ||
        !llvm::all_of(op.getBody()->getOps<tw::ReadOp>(), isIndependent))
      return false;
    tensors.insert_range(op.getResults());
    if (firstInBody<tw::WriteOp>(op))
      stores.insert(op);
    return true;
  }

  llvm::SetVector<Value> tensors;
};

/// Emits a store's mask for one row, ahead of `start`.
class RowMasks {
public:
  /// A lane, with null for an axis along which it may lie anywhere.
  using Position = SmallVector<Value>;

  RowMasks(Emitter &b, Operation *start) : b(b), start(start) {}

  /// False only if `mask` is false in every lane `at`.
  Value mayHold(Value mask, const Position &at) {
    Value all = b.boolean(true);
    for (Value part : conjunctsOf(mask)) {
      auto [tensor, inner] = elementOf(part, at);
      Value computed = yieldedFor(tensor);
      if (Value known = computed ? mayHold(computed, inner) : valueOf(part, at))
        all = b.both(all, known);
    }
    return all;
  }

private:
  bool isAtHand(Value value) { return dominance.properlyDominates(value, start); }

  /// The tensor of which a body's argument is an element, and where. Null for any other value.
  std::pair<Value, Position> elementOf(Value value, const Position &at) {
    auto element = dyn_cast<BlockArgument>(value);
    auto op = element ? dyn_cast<linalg::GenericOp>(element.getOwner()->getParentOp()) : nullptr;
    if (!op)
      return {};
    OpOperand *input = op.getMatchingOpOperand(element);
    return {input->get(), indicesAt(b, op.getMatchingIndexingMap(input), at)};
  }

  /// What the producer of `tensor` computes, unless it loads.
  static Value yieldedFor(Value tensor) {
    linalg::GenericOp producer = tensor ? elementwiseProducer(tensor) : nullptr;
    if (!producer || firstInBody<tw::ReadOp>(producer))
      return {};
    return producer.getBody()->getTerminator()->getOperand(0);
  }

  /// Null if `value` may differ between the lanes `at`, or cannot be known yet.
  Value valueOf(Value value, const Position &at) {
    if (isAtHand(value))
      return value;
    if (--budget < 0)
      return {};
    if (auto [tensor, inner] = elementOf(value, at); tensor) {
      if (Value computed = yieldedFor(tensor))
        return valueOf(computed, inner);
      bool isKnown = isAtHand(tensor) && !llvm::is_contained(inner, Value());
      return isKnown ? tensor::ExtractOp::create(b, tensor, inner) : Value();
    }
    Operation *op = value.getDefiningOp();
    if (auto index = dyn_cast_or_null<linalg::IndexOp>(op))
      return at[index.getDim()];
    if (!op || !isa<arith::ArithDialect>(op->getDialect()))
      return {};
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value in) { return valueOf(in, at); });
    if (llvm::is_contained(operands, Value()))
      return {};
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    return copy->getResult(cast<OpResult>(value).getResultNumber());
  }

  Emitter &b;
  Operation *start;
  DominanceInfo dominance;
  /// Values that are used twice are recomputed twice, which must not go on without end.
  int budget = 256;
};

} // namespace

Value emitLiveRows(ValueRange tensors, Operation *producer) {
  FailureOr<RowFlow> flow = RowFlow::from(tensors, producer);
  if (failed(flow))
    return {};

  // Trying every row needs no proof that the live rows are adjacent, and costs far less than the
  // matmul does.
  Emitter b(flow->start);
  bool tellsRowsApart = true;
  Value none = b.index(0), rows = b.index(shapeOf(tensors[0])[0]);
  Value live = b.loop(none, rows, 1, none, [&](Value row, ValueRange before) {
    Value isStored = b.boolean(false);
    for (linalg::GenericOp store : flow->stores) {
      RowMasks::Position at(store.getNumLoops());
      at[0] = row;
      Value mask = RowMasks(b, flow->start).mayHold(firstInBody<tw::WriteOp>(store).getMask(), at);
      tellsRowsApart &= backwardSliceOf(mask).contains(row);
      isStored = b.either(isStored, mask);
    }
    return SmallVector<Value>{b.select(isStored, b.add(row, 1), before[0])};
  })[0];
  if (tellsRowsApart)
    return live;
  live.getDefiningOp()->erase();
  return {};
}

Value emitLiveRows(linalg::LinalgOp matmul) {
  return isPlainMatmul(matmul) ? emitLiveRows(matmul->getResults(), matmul) : Value();
}

} // namespace tilewright
