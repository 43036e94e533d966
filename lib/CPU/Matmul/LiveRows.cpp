#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

using Stores = llvm::SmallSetVector<linalg::GenericOp, 2>;

bool isPlainMatmul(Operation *op) { return isMatmul(op) && shapeOf(op->getResult(0)).size() == 2; }

/// Follows a matmul's rows to the stores that they end in.
class RowFlow {
public:
  /// Fails if a row affects anything but the same row of a store.
  static FailureOr<RowFlow> from(Operation *matmul) {
    RowFlow flow(matmul);
    for (size_t next = 0; next < flow.tensors.size(); ++next)
      for (OpOperand &use : Value(flow.tensors[next]).getUses())
        if (!flow.follow(use))
          return failure();
    return flow;
  }

  Stores stores;
  /// The matmul, or the outermost loop that carries its rows from one iteration to the next.
  Operation *start;

private:
  explicit RowFlow(Operation *matmul) : start(matmul) { tensors.insert(matmul->getResult(0)); }

  bool follow(OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto generic = dyn_cast<linalg::GenericOp>(user))
      return followInto(generic, use);
    if (auto groups = dyn_cast<tensor::ExpandShapeOp>(user)) {
      tensors.insert(groups);
      return groups.getReassociationIndices().front().size() == 1;
    }
    if (isPlainMatmul(user)) {
      tensors.insert(user->getResult(0));
      return use.getOperandNumber() != 1;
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

/// The parts of a store's mask that depend on its row, and otherwise only on what `isAtHand`.
SmallVector<Value> rowMasksOf(linalg::GenericOp store, function_ref<bool(Value)> isAtHand) {
  auto isRecomputed = [&](Operation *op) {
    return isa_and_present<arith::ArithDialect>(op->getDialect()) && !isAtHand(op->getResult(0));
  };
  auto isKnown = [&](Value origin) {
    auto index = origin.getDefiningOp<linalg::IndexOp>();
    return index ? index.getDim() == 0
                 : isAtHand(origin) || origin.getDefiningOp<arith::ConstantOp>();
  };
  StrideAnalysis strides;
  SmallVector<Value> parts;
  for (Value part : conjunctsOf(firstInBody<tw::WriteOp>(store).getMask()))
    if (!strides.along(part, 0).isUniform() &&
        llvm::all_of(originsOf(part, operandsIf(isRecomputed)), isKnown))
      parts.push_back(part);
  return parts;
}

} // namespace

Value emitLiveRows(linalg::LinalgOp matmul) {
  if (!isPlainMatmul(matmul))
    return {};
  FailureOr<RowFlow> flow = RowFlow::from(matmul);
  if (failed(flow))
    return {};
  DominanceInfo dominance;
  auto isAtHand = [&](Value value) { return dominance.properlyDominates(value, flow->start); };
  auto stores = llvm::map_to_vector(flow->stores,
                                    [&](linalg::GenericOp op) { return rowMasksOf(op, isAtHand); });
  if (llvm::any_of(stores, [](ArrayRef<Value> parts) { return parts.empty(); }))
    return {};

  // Trying every row needs no proof that the live rows are adjacent, and costs far less than the
  // matmul does.
  Emitter b(flow->start);
  Value none = b.index(0), rows = b.index(shapeOf(matmul->getResult(0))[0]);
  return b.loop(none, rows, 1, none, [&](Value row, ValueRange live) {
    IRMapping copies;
    Value isStored = b.boolean(false);
    for (ArrayRef<Value> parts : stores) {
      Value all = b.boolean(true);
      for (Value part : parts)
        all = b.both(all, valueAtLane(b, part, row, copies, isAtHand));
      isStored = b.either(isStored, all);
    }
    return SmallVector<Value>{b.select(isStored, b.add(row, 1), live[0])};
  })[0];
}

} // namespace tilewright
