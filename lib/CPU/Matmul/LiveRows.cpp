#include "Analysis/Bodies.h"
#include "CPU/Matmul/Matmul.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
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

/// The parts of the masks of stores that depend on the row alone, and can be computed at `start`.
class RowMasks {
public:
  explicit RowMasks(Operation *start) : start(start) {}

  SmallVector<Value> of(linalg::GenericOp store) {
    SmallVector<Value> parts;
    for (Value part : conjunctsOf(firstInBody<tw::WriteOp>(store).getMask()))
      if (lanes.along(part, 0) != LaneTerm::uniform() && isAvailable(part))
        parts.push_back(part);
    return parts;
  }

  Value evaluate(Emitter &b, Value value, Value row, IRMapping &copies) {
    return valueAtLane(b, value, row, copies,
                       [&](Value part) { return dominance.properlyDominates(part, start); });
  }

private:
  bool isAvailable(Value value) {
    if (dominance.properlyDominates(value, start) || available.contains(value))
      return true;
    Operation *source = value.getDefiningOp();
    if (auto index = dyn_cast_if_present<linalg::IndexOp>(source))
      return index.getDim() == 0;
    if (!source || !isa<arith::ArithDialect>(source->getDialect()) ||
        !llvm::all_of(source->getOperands(), [&](Value operand) { return isAvailable(operand); }))
      return false;
    available.insert(value);
    return true;
  }

  Operation *start;
  DominanceInfo dominance;
  StrideAnalysis lanes;
  DenseSet<Value> available;
};

} // namespace

Value emitLiveRows(linalg::LinalgOp matmul) {
  if (!isPlainMatmul(matmul))
    return {};
  FailureOr<RowFlow> flow = RowFlow::from(matmul);
  if (failed(flow))
    return {};
  RowMasks masks(flow->start);
  auto stores =
      llvm::map_to_vector(flow->stores, [&](linalg::GenericOp op) { return masks.of(op); });
  if (llvm::any_of(stores, [](ArrayRef<Value> parts) { return parts.empty(); }))
    return {};

  // Trying each row needs no proof that a mask is an interval, and is nothing beside the matmul.
  Emitter b(flow->start);
  Value none = b.index(0), rows = b.index(shapeOf(matmul->getResult(0))[0]);
  return b.loop(none, rows, 1, none, [&](Value row, ValueRange live) {
    IRMapping copies;
    Value isStored = b.boolean(false);
    for (ArrayRef<Value> parts : stores) {
      Value all = b.boolean(true);
      for (Value part : parts)
        all = b.both(all, masks.evaluate(b, part, row, copies));
      isStored = b.either(isStored, all);
    }
    return SmallVector<Value>{b.select(isStored, b.add(row, 1), live[0])};
  })[0];
}

} // namespace tilewright
