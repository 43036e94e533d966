// A processor follows a long row by itself, but cannot guess the next row, which lies in another
// page. Rows are followed beyond a tall tile, since the next tile usually goes on from there.

#include "Analysis/Bodies.h"
#include "CPU/Prefetch/Forecast.h"
#include "CPU/Prefetch/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A smaller block is not worth the arithmetic that finds the next.
constexpr int64_t kSmallestBlock = 256;

/// How many of `rows` make up about `bytes`.
int64_t rowsIn(int64_t bytes, const Rows &rows, const Tuning &tuning) {
  return std::clamp<int64_t>(bytes / rows.bytes, 1, tuning.mostPrefetchedRows);
}

Forecast laterRow(Emitter &b, const SmallVector<Value> &lane, unsigned axis, int64_t ahead) {
  Forecast forecast{lane, lane};
  forecast.laterLane[axis] = b.add(lane[axis], ahead);
  return forecast;
}

Value distance(Emitter &b, const Forecast &forecast, linalg::GenericOp op, Value address) {
  std::optional<Forecast::Move> move = forecast.of(b, op, address);
  return move ? b.sub(move->to, move->from) : Value();
}

void prefetchGathered(linalg::GenericOp op, tw::ReadOp read, unsigned axis, int64_t ahead) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges(), column = extents;
  unsigned columns = innermostAxis(extents);
  column[columns] = 1;
  Emitter b(op);
  Value found;
  Value distances = mapLanes(b, column, {}, [&](ValueRange) {
    SmallVector<Value> lane = laneIndices(b, column.size());
    lane[columns] = b.index(0);
    found = distance(b, laterRow(b, lane, axis, ahead), op, read.getAddress());
    return SmallVector<Value>{found ? found : b.i64(0)};
  })[0];
  if (!found)
    return;
  AffineMap alongRows =
      b.getMultiDimIdentityMap(extents.size())
          .replace(b.getAffineDimExpr(columns), b.getAffineConstantExpr(0), extents.size(), 0);
  Value spread = viewOf(b, distances, alongRows, extents);
  b.setInsertionPoint(read);
  read.getLookaheadMutable().assign(
      tensor::ExtractOp::create(b, spread, laneIndices(b, extents.size())));
}

/// The distance from a short row to the row that will be accessed about `bytes` later.
Value distanceToLaterRow(linalg::GenericOp op, Value address, const Rows &rows, int64_t bytes,
                         const Tuning &tuning) {
  Emitter b(op);
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  int64_t ahead = rowsIn(bytes, rows, tuning);
  if (!rows.axis)
    return rows.bytes < kSmallestBlock ? Value() : distance(b, {lane, lane, ahead}, op, address);
  if (rows.spacing.isFlat() || rows.spacing.isOpaque())
    return {};
  // A tile of few rows may be all the rows there are, so the next one could lie beside it.
  int64_t tiles = ahead / op.getStaticLoopRanges()[*rows.axis];
  Value toLaterTile = tiles > 0 ? distance(b, {lane, lane, tiles}, op, address) : Value();
  return toLaterTile ? toLaterTile : distance(b, laterRow(b, lane, *rows.axis, ahead), op, address);
}

/// The loops that repeat one load of the kernel.
using Passes = DenseMap<Attribute, SmallVector<linalg::GenericOp, 2>>;

/// Of the passes over a long row, the one with the most arithmetic fetches all of the next row. The
/// others, which could only wait for memory, then find it in the cache.
Value distanceInPasses(linalg::GenericOp op, Value address, ArrayRef<linalg::GenericOp> passes,
                       const Tuning &tuning) {
  auto isCheaper = [](Operation *x, Operation *y) { return laneCost(x) < laneCost(y); };
  if (op != *llvm::max_element(passes, isCheaper))
    return {};
  Emitter b(op);
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  Value next = distance(b, {lane, lane, 1}, op, address);
  return next ? next : b.i64(tuning.prefetchBytes);
}

void prefetchRegular(linalg::GenericOp op, StrideAnalysis &strides, const Passes &passesOf,
                     const Tuning &tuning) {
  Emitter b(op);
  int64_t loads = llvm::range_size(op.getOps<tw::ReadOp>());
  bool pauses = false;
  for (tw::ReadOp read : op.getOps<tw::ReadOp>()) {
    auto passes = passesOf.lookup(read->removeAttr(tw::kLoadId));
    std::optional<Rows> rows = Rows::of(op, read.getAddress(), read.getType(), strides);
    if (!rows || read.getLookahead())
      continue;
    pauses |= rows->areBroken;
    Value ahead;
    if (rows->areShort(tuning))
      ahead =
          distanceToLaterRow(op, read.getAddress(), *rows, tuning.prefetchBytes / loads, tuning);
    else if (passes.size() > 1 && !rows->axis && rows->bytes <= tuning.cachedRowBytes)
      ahead = distanceInPasses(op, read.getAddress(), passes, tuning);
    else if (rows->bytes >= tuning.prefetchBytes || op.getNumResults() != 0)
      ahead = b.i64(tuning.prefetchBytes);
    else if (rows->areBroken)
      ahead = b.i64(tuning.runPrefetchBytes);
    if (ahead)
      read.getLookaheadMutable().assign(ahead);
  }

  auto write = firstInBody<tw::WriteOp>(op);
  std::optional<Rows> rows =
      write ? Rows::of(op, write.getAddress(), write.getValue().getType(), strides) : std::nullopt;
  if (!rows)
    return;
  Value ahead =
      rows->areShort(tuning)
          ? distanceToLaterRow(op, write.getAddress(), *rows, tuning.prefetchBytes / 2, tuning)
          : b.i64(pauses ? tuning.runPrefetchBytes : tuning.storePrefetchBytes);
  if (ahead)
    write.getLookaheadMutable().assign(ahead);
}

} // namespace

void prefetchGathers(func::FuncOp kernel, const Target &target) {
  const Tuning &tuning = target.tuning;
  StrideAnalysis strides;
  kernel.walk([&](linalg::GenericOp op) {
    auto read = firstInBody<tw::ReadOp>(op);
    std::optional<Rows> rows =
        read ? Rows::of(op, read.getAddress(), read.getType(), strides) : std::nullopt;
    if (rows && rows->axis && rows->spacing.isOpaque() && rows->areShort(tuning))
      prefetchGathered(op, read, *rows->axis, rowsIn(tuning.prefetchBytes, *rows, tuning));
  });
  eraseUnusedOperations(kernel);
}

void prefetchRows(func::FuncOp kernel, const Target &target) {
  StrideAnalysis strides;
  Passes passes;
  kernel.walk([&](tw::ReadOp read) {
    auto loop = dyn_cast<linalg::GenericOp>(read->getParentOp());
    if (Attribute number = read->getAttr(tw::kLoadId); number && loop)
      passes[number].push_back(loop);
  });
  kernel.walk([&](linalg::GenericOp op) { prefetchRegular(op, strides, passes, target.tuning); });
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
