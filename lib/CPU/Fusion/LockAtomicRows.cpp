#include "Analysis/Bodies.h"
#include "Analysis/Origins.h"
#include "Analysis/Provenance.h"
#include "Analysis/Stride.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Additions.h"
#include "CPU/Fusion/Slice.h"
#include "CPU/Fusion/Transforms.h"
#include "CPU/Prefetch/Forecast.h"
#include "CPU/Prefetch/TilePrefetcher.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "KernelAbi.h"
#include "ToLinalg/AtomicRef.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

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
  if (!update || update.getVolatile_() || op.getNumLoops() == 0 || op.getNumLoops() > 2)
    return false;
  Value address = addressUpdatedBy(update);
  LaneTerm term = StrideAnalysis().along(address, op.getNumLoops() - 1);
  // If a 32-bit offset wraps, the ends of the row lie so far apart that it takes every lock.
  return op.getStaticLoopRanges().back() >= tuning.shortestLockedRow &&
         term.holds <= LaneTerm::Holds::UnlessWrapped &&
         term.stride == elementBytes(update.getType()) && !hasNarrowIndex(address);
}

/// The argument of the kernel into whose memory `op` adds, or null.
Value bufferOf(linalg::GenericOp op) {
  Value address = addressUpdatedBy(soleAddition(op));
  auto base = dyn_cast_if_present<BlockArgument>(baseOfAddress(address));
  return base && isa<func::FuncOp>(base.getOwner()->getParentOp()) ? base : Value();
}

Value rowOf(Emitter &b, Value block, int axis, Value index) {
  return Slice::of({{block, axis}})->emit(b, index, 1).roots[0];
}

Value laneOf(Emitter &b, Value row, int64_t lane) {
  int rank = std::ssize(shapeOf(row));
  return tensor::ExtractOp::create(b, rowOf(b, row, rank - 1, b.index(lane)),
                                   Values(rank, b.index(0)));
}

Values addInVectors(Emitter &b, Addition row, Value lookahead) {
  ArrayRef<int64_t> shape = shapeOf(row.address);
  Type element = getElementTypeOrSelf(row.amount);
  Value sums = mapLanes(b, shape, {row.address, row.amount, row.mask}, [&](ValueRange in) {
    Value old = tw::ReadOp::create(b, element, in[0], in[2], b.zero(element), lookahead);
    return Values{arith::AddFOp::create(b, old, in[1])};
  })[0];
  return mapLanes(b, shape, {sums, row.address, row.mask}, [&](ValueRange in) {
    tw::WriteOp::create(b, in[0], in[1], in[2]);
    return Values();
  });
}

Values addByAtomics(Emitter &b, Addition row) {
  return mapLanes(b, shapeOf(row.address), {row.address, row.amount, row.mask}, [&](ValueRange in) {
    return b.branch(in[2], {}, [&] {
      AtomicRef(b, in[0], in[1].getType())
          .update(tt::RMWOp::FADD, in[1], LLVM::AtomicOrdering::monotonic);
      return Values();
    });
  });
}

/// `emitRow` gives blocks of one row. `later` is the address of a row to prefetch, or null.
void addUnderLock(Emitter &b, int32_t buffer, function_ref<Addition()> emitRow, Value later) {
  Addition row = emitRow();
  Value first = laneOf(b, row.address, 0);
  Value last = b.add(laneOf(b, row.address, shapeOf(row.address).back() - 1),
                     elementBytes(row.amount.getType()) - 1);
  Value lookahead = later ? b.sub(later, first) : Value();
  b.branch(
      tw::LockOp::create(b, b.getI1Type(), first, last, laneOf(b, row.mask, 0), later, buffer), {},
      [&] { return addInVectors(b, emitRow(), lookahead); },
      [&] { return addByAtomics(b, emitRow()); });
  tw::UnlockOp::create(b, first, last);
}

void lockRows(linalg::GenericOp op, int32_t buffer, const Target &target) {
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
  if (extents.size() == 1) {
    Values first{b.index(0)};
    std::optional<Forecast::Move> move = Forecast{first, first, kRowsAhead}.of(b, op, lane.address);
    addUnderLock(b, buffer, [&] { return all; }, move ? move->to : Value());
    return op.erase();
  }

  // The rows wait for memory anyway, so the next amounts come for free meanwhile.
  TilePrefetcher prefetcher(op, /*trips=*/1, target);
  auto sourcesOf = [](Value tensor) {
    linalg::GenericOp producer = elementwiseProducer(tensor);
    return producer && !firstInBody<tw::ReadOp>(producer) ? sourceTensors(producer) : Values();
  };
  for (Value source : originsOf(all.amount, sourcesOf))
    if (linalg::GenericOp load = elementwiseProducer(source))
      prefetcher.add(load);
  b.loop(b.index(0), b.index(extents[0]), 1, {}, [&](Value index, ValueRange) {
    prefetcher.emitShare(b, index, b.index(extents[0]));
    auto row = [&](Value block) { return rowOf(b, block, 0, index); };
    Value ahead = arith::MinSIOp::create(b, b.add(index, kRowsAhead), b.index(extents[0] - 1));
    addUnderLock(
        b, buffer, [&] { return Addition{row(all.address), row(all.amount), row(all.mask)}; },
        laneOf(b, rowOf(b, all.address, 0, ahead), 0));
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
  llvm::DenseMap<Value, int32_t> buffers;
  SmallVector<int32_t> numbers;
  for (linalg::GenericOp op : atomics)
    if (Value buffer = addsLongRows(op, target.tuning) ? bufferOf(op) : Value())
      numbers.push_back(buffers.try_emplace(buffer, buffers.size()).first->second);
  if (numbers.size() == atomics.size() && buffers.size() <= runtime::kMostLockedBuffers)
    for (auto [op, number] : llvm::zip_equal(atomics, numbers))
      lockRows(op, number, target);
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
