#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Slice.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/AtomicRef.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

/// One lane's part of an atomic addition.
struct Addition {
  Value address, amount, mask;
};

constexpr auto isAtomic = llvm::IsaPred<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>;

/// The addition that is all that `op` does, straight from its operands; or else null.
LLVM::AtomicRMWOp soleAddition(linalg::GenericOp op) {
  auto steps = findOperations(op, [&](Operation *inner) {
    return inner != op && !isa<arith::ConstantOp, scf::IfOp, scf::YieldOp, linalg::YieldOp>(inner);
  });
  if (steps.size() != 2 || !isa<LLVM::IntToPtrOp>(steps[0]) || !op->use_empty() ||
      !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) { return map.isIdentity(); }))
    return {};
  auto update = dyn_cast<LLVM::AtomicRMWOp>(steps[1]);
  return update && update.getBinOp() == LLVM::AtomicBinOp::fadd ? update : LLVM::AtomicRMWOp();
}

/// The values of `update`, which is all that `op` does.
Addition additionOf(Emitter &b, linalg::GenericOp op, LLVM::AtomicRMWOp update) {
  auto branch = dyn_cast<scf::IfOp>(update->getParentOp());
  return {update.getPtr().getDefiningOp()->getOperand(0), update.getVal(),
          branch && op->isProperAncestor(branch) ? branch.getCondition() : b.boolean(true)};
}

/// Whether `address`, of a body, may come from an index so narrow that it starts over within a row.
bool hasNarrowIndex(Value address) {
  auto sourcesOf = [](Value value) -> Values {
    if (linalg::GenericOp producer = elementwiseProducer(value))
      return {producer.getBody()->getTerminator()->getOperand(0)};
    auto generic = dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
    if (auto element = dyn_cast<BlockArgument>(value); element && generic)
      return {generic.getMatchingOpOperand(element)->get()};
    return generic ? Values(value.getDefiningOp()->getOperands()) : Values();
  };
  return llvm::any_of(coneOf(address, sourcesOf), [](Value value) {
    return value.getDefiningOp<arith::TruncIOp>() && elementBits(value.getType()) < 32;
  });
}

bool addsLongRows(linalg::GenericOp op, const Tuning &tuning) {
  LLVM::AtomicRMWOp update = op ? soleAddition(op) : nullptr;
  if (!update || op.getNumLoops() == 0 || op.getNumLoops() > 2)
    return false;
  Value address = update.getPtr().getDefiningOp()->getOperand(0);
  LaneTerm term = StrideAnalysis().along(address, op.getNumLoops() - 1);
  // If a 32-bit offset wraps, the ends of the row lie so far apart that it takes every lock.
  return op.getStaticLoopRanges().back() >= tuning.shortestLockedRow &&
         term.holds <= LaneTerm::Holds::UnlessWrapped &&
         term.stride == elementBytes(update.getType()) && !hasNarrowIndex(address);
}

Value rowOf(Emitter &b, Value block, int axis, Value index) {
  return Slice::of({{block, axis}})->emit(b, index, 1).roots[0];
}

Value addressAt(Emitter &b, Value row, int64_t lane) {
  int rank = std::ssize(shapeOf(row));
  return tensor::ExtractOp::create(b, rowOf(b, row, rank - 1, b.index(lane)),
                                   Values(rank, b.index(0)));
}

/// `row` holds blocks of one row. `later` is the address of a row to prefetch, or null.
void addUnderLock(Emitter &b, Addition row, Value later) {
  ArrayRef<int64_t> shape = shapeOf(row.address);
  Type element = getElementTypeOrSelf(row.amount);
  Value first = addressAt(b, row.address, 0);
  Value last = b.add(addressAt(b, row.address, shape.back() - 1), elementBytes(element) - 1);
  Value lookahead = later ? b.sub(later, first) : Value();
  tw::LockOp::create(b, first, last, later);
  Value sums = mapLanes(b, shape, {row.address, row.amount, row.mask}, [&](ValueRange in) {
    Value old = tw::ReadOp::create(b, element, in[0], in[2], b.zero(element), lookahead);
    return Values{arith::AddFOp::create(b, old, in[1])};
  })[0];
  mapLanes(b, shape, {sums, row.address, row.mask}, [&](ValueRange in) {
    tw::WriteOp::create(b, in[0], in[1], in[2]);
    return Values();
  });
  tw::UnlockOp::create(b, first, last);
}

void lockRows(linalg::GenericOp op) {
  constexpr int64_t kRowsAhead = 4;
  explain(op.getLoc(), "", "each row is added under a lock");
  Emitter b(op);
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  auto blockOf = [&](Value value) {
    if (!op.getRegion().isAncestor(value.getParentRegion()))
      return splatTensor(b, extents, value);
    if (auto argument = dyn_cast<BlockArgument>(value))
      return op.getMatchingOpOperand(argument)->get();
    return splatTensor(b, extents, b.clone(*value.getDefiningOp())->getResult(0));
  };
  Addition lane = additionOf(b, op, soleAddition(op));
  Addition all{blockOf(lane.address), blockOf(lane.amount), blockOf(lane.mask)};
  if (extents.size() == 1)
    addUnderLock(b, all, {});
  else
    b.loop(b.index(0), b.index(extents[0]), 1, {}, [&](Value index, ValueRange) {
      auto row = [&](Value block) { return rowOf(b, block, 0, index); };
      Value ahead = arith::MinSIOp::create(b, b.add(index, kRowsAhead), b.index(extents[0] - 1));
      addUnderLock(b, {row(all.address), row(all.amount), row(all.mask)},
                   addressAt(b, rowOf(b, all.address, 0, ahead), 0));
      return Values();
    });
  op.erase();
}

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

void group(linalg::GenericOp op, const Target &target) {
  LLVM::AtomicRMWOp update = soleAddition(op);
  if (!update || op.getNumLoops() == 0)
    return;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned axis = innermostAxis(extents);
  int64_t bytes = elementBytes(update.getType()), size = target.widestSwapBytes / bytes;
  Value address = update.getPtr().getDefiningOp()->getOperand(0);
  LaneTerm term = StrideAnalysis().along(address, axis);
  if (size < 2 || extents[axis] % size != 0 || term.isOpaque() ||
      term.stride.value_or(bytes) != bytes)
    return;

  explain(op.getLoc(), "lane by lane", "adjacent lanes share a compare-and-swap");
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
}

} // namespace

void lockAtomicRows(func::FuncOp kernel, const Target &target) {
  // An atomic that takes no lock could come between the load of a row and its store.
  auto atomics = llvm::map_to_vector(findOperations(kernel, isAtomic), [](Operation *atomic) {
    return atomic->getParentOfType<linalg::GenericOp>();
  });
  if (llvm::all_of(atomics, [&](linalg::GenericOp op) { return addsLongRows(op, target.tuning); }))
    llvm::for_each(atomics, lockRows);
  eraseUnusedOperations(kernel);
}

void groupAtomics(func::FuncOp kernel, const Target &target) {
  kernel.walk([&](linalg::GenericOp op) {
    if (containsOperation(op, isAtomic))
      explain(op.getLoc(), "lane by lane", "vectors cannot be atomic");
    group(op, target);
  });
}

} // namespace tilewright
