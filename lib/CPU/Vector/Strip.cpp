#include "CPU/Vector/Strip.h"

#include "Analysis/Bodies.h"
#include "CPU/Vector/Memory.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

Strip::Strip(linalg::GenericOp op, const Target &target) : op(op) {
  if (SmallVector<int64_t> extents = op.getStaticLoopRanges(); !extents.empty()) {
    axis = innermostAxis(extents);
    lanes = extents[axis];
  }
  if (isVectorizable(op))
    width = std::min<int64_t>(lanes & -lanes, target.lanes());

  Emitter b(op);
  MemoryEmitter memory(b, target);
  Value zero = b.index(0);
  for (auto index : llvm::make_early_inc_range(body().getOps<linalg::IndexOp>()))
    if (index.getDim() != axis)
      index.replaceAllUsesWith(zero);

  auto read = [&](Value element, Value address) {
    element.replaceAllUsesWith(tw::ReadOp::create(b, element.getType(), address, b.boolean(true),
                                                  b.zero(element.getType())));
  };
  body().walk([&](memref::LoadOp load) {
    b.setInsertionPoint(load);
    read(load, memory.addressOf(load.getMemRef(), load.getIndices()));
  });

  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (op.isDpsInit(&operand) && width > 1 && !map.isFunctionOfDim(axis)) {
      b.setInsertionPoint(op);
      totals.push_back(memory.addressOf(operand.get()));
      alongLanes = firstInBody<tw::CombineOp>(op);
      continue;
    }
    b.setInsertionPointToStart(&body());
    Value address = memory.addressOf(
        operand.get(), llvm::map_to_vector(map.getResults(), [&](AffineExpr index) -> Value {
          return index.isFunctionOfDim(axis) ? linalg::IndexOp::create(b, axis) : zero;
        }));
    read(op.getMatchingBlockArgument(&operand), address);
    if (op.isDpsInit(&operand)) {
      b.setInsertionPoint(body().getTerminator());
      tw::WriteOp::create(b, op.getMatchingYieldValue(&operand)->get(), address, b.boolean(true));
    }
  }
  eraseUnusedOperations(op);
  isScan = alongLanes && !alongLanes.getResult(0).hasOneUse();

  auto trackAccess = [&](Value address, Value mask) {
    track(address);
    for (Value conjunct : conjuncts(mask))
      track(conjunct);
  };
  for (tw::WriteOp write : body().getOps<tw::WriteOp>())
    trackAccess(write.getAddress(), write.getMask());
  for (tw::ReadOp access : body().getOps<tw::ReadOp>()) {
    trackAccess(access.getAddress(), access.getMask());
    track(access);
    if (access.getLookahead())
      track(access.getLookahead());
  }
}

void Strip::track(Value value) {
  if (contains(value) && !termOf(value).isOpaque() && tracked.insert(value).second)
    for (Value operand : value.getDefiningOp()->getOperands())
      track(operand);
}

bool Strip::isTracked(Value value) {
  return termOf(value).holds == LaneTerm::Holds::Always || tracked.contains(value) ||
         !contains(value);
}

SmallVector<Value> Strip::conjuncts(Value mask) {
  llvm::SmallSetVector<Value, 4> seen;
  SmallVector<Value> found;
  seen.insert(mask);
  for (size_t next = 0; next < seen.size(); ++next) {
    auto both = seen[next].getDefiningOp<arith::AndIOp>();
    if (both && contains(both))
      seen.insert_range(both.getOperands());
    else if (!matchPattern(seen[next], m_One()))
      found.push_back(seen[next]);
  }
  return found;
}

} // namespace tilewright
