#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Additions.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/AtomicRef.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

void addGroup(Emitter &b, ArrayRef<Addition> lanes, LLVM::AtomicOrdering ordering) {
  int64_t bytes = elementBytes(lanes[0].amount.getType());
  Value fits = b.compare(Emitter::Predicate::eq,
                         b.both(lanes[0].address, b.i64(std::ssize(lanes) * bytes - 1)), 0);
  for (int64_t at = 0; at < std::ssize(lanes); ++at) {
    Value adjacent = b.add(lanes[0].address, at * bytes);
    fits = b.both(fits, b.compare(Emitter::Predicate::eq, lanes[at].address, adjacent));
    fits = b.both(fits, lanes[at].mask);
  }
  auto add = [&](Value address, Value amount) {
    AtomicRef(b, address, amount.getType()).update(tt::RMWOp::FADD, amount, ordering);
    return Values();
  };
  auto together = [&] {
    auto amounts = llvm::map_to_vector(lanes, [](Addition lane) { return lane.amount; });
    auto floats = VectorType::get(std::ssize(lanes), amounts[0].getType());
    return add(lanes[0].address, vector::FromElementsOp::create(b, floats, amounts));
  };
  b.branch(fits, {}, together, [&] {
    for (Addition lane : lanes)
      b.branch(lane.mask, {}, [&] { return add(lane.address, lane.amount); });
    return Values();
  });
}

bool group(linalg::GenericOp op, const Target &target) {
  LLVM::AtomicRMWOp update = soleAddition(op);
  if (!update || op.getNumLoops() == 0)
    return false;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned axis = innermostAxis(extents);
  int64_t bytes = elementBytes(update.getType()), size = target.widestSwapBytes / bytes;
  Value address = addressUpdatedBy(update);
  LaneTerm term = StrideAnalysis().along(address, axis);
  if (size < 2 || extents[axis] % size != 0 || term.isOpaque() ||
      term.stride.value_or(bytes) != bytes)
    return false;

  Emitter b(op);
  Value mask = additionOf(b, op, update).mask;
  extents[axis] /= size;
  mapLanes(b, extents, {}, [&](ValueRange) {
    Values position = laneIndices(b, extents.size());
    Value first = b.mul(position[axis], size);
    auto elementOf = [&](Value value) -> Value {
      if (!op.getRegion().isAncestor(value.getParentRegion()))
        return value;
      if (auto argument = dyn_cast<BlockArgument>(value))
        return tensor::ExtractOp::create(b, op.getMatchingOpOperand(argument)->get(), position);
      return b.clone(*value.getDefiningOp())->getResult(0);
    };
    SmallVector<Addition> lanes;
    for (int64_t at = 0; at < size; ++at) {
      position[axis] = b.add(first, at);
      lanes.push_back({elementOf(address), elementOf(update.getVal()), elementOf(mask)});
    }
    addGroup(b, lanes, update.getOrdering());
    return Values();
  });
  op.erase();
  return true;
}

} // namespace

void groupAtomics(func::FuncOp kernel, const Target &target) {
  // The atomics that remain under locks seldom run, so the user is not told of them.
  bool hasLocks = containsOperation(kernel, llvm::IsaPred<tw::LockOp>);
  kernel.walk([&](linalg::GenericOp op) {
    Location where = op.getLoc();
    if (!hasLocks && containsOperation(op, isAtomic))
      explain(where, "lane by lane", "vectors cannot be atomic");
    if (group(op, target) && !hasLocks)
      explain(where, "lane by lane", "adjacent lanes share a compare-and-swap");
  });
}

} // namespace tilewright
