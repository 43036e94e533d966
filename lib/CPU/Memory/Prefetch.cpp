// A processor follows a long row by itself, but cannot guess the next row, which lies in another
// page. Rows are followed beyond a tall tile, since the next tile usually goes on from there.

#include "CPU/Memory/Prefetch.h"

#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Memory/Forecast.h"
#include "CPU/Vectorize/Memory.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Covers the latency of memory, and the pause between two passes over a long row.
constexpr int64_t kBytesAhead = 8192;
/// Within a row that the processor follows by itself, it is still late for stores, and for loads
/// that pause between runs.
constexpr int64_t kStoredBytesAhead = 2048, kBytesAheadBetweenRuns = 1024;
constexpr int64_t kMostRowsAhead = 16;
constexpr int64_t kLongestShortRow = 2048;
/// Two such rows stay in the second level of the cache.
constexpr int64_t kLongestCachedRow = 128 << 10;
constexpr StringLiteral kLoadNumber = "tw.load";
/// A smaller block is not worth the arithmetic that finds the next.
constexpr int64_t kSmallestBlock = 256;

/// The rows of an access that is contiguous along them.
struct Rows {
  int64_t bytes;
  /// They are contiguous only in runs.
  bool areBroken;
  /// The axis that steps from row to row, and how it moves the address. Empty for a single row.
  std::optional<unsigned> axis = {};
  LaneTerm spacing = LaneTerm::uniform();

  static std::optional<Rows> of(linalg::GenericOp op, tw::ReadOp read, StrideAnalysis &lanes) {
    return of(op, read.getAddress(), read.getType(), lanes);
  }

  static std::optional<Rows> of(linalg::GenericOp op, Value address, Type type,
                                StrideAnalysis &lanes) {
    SmallVector<int64_t> extents = op.getStaticLoopRanges();
    if (extents.empty())
      return std::nullopt;
    unsigned columns = innermostAxis(extents);
    int64_t element = elementBytes(type);
    LaneTerm term = lanes.along(address, columns);
    if (term.stride != element)
      return std::nullopt;
    Rows rows{extents[columns] * element, term.holds == LaneTerm::Holds::InRuns};
    if (ShapedType::getNumElements(extents) != extents[columns]) {
      rows.axis = innermostAxis(ArrayRef(extents).take_front(columns));
      rows.spacing = lanes.along(address, *rows.axis);
    }
    return rows;
  }

  int64_t ahead(int64_t reach) const {
    return std::clamp<int64_t>(reach / bytes, 1, kMostRowsAhead);
  }
};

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

/// For short rows: to the one that is about `bytes` later.
Value distanceToLaterRow(linalg::GenericOp op, Value address, const Rows &rows, int64_t bytes) {
  Emitter b(op);
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  int64_t ahead = rows.ahead(bytes);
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
Value distanceInPasses(linalg::GenericOp op, Value address, ArrayRef<linalg::GenericOp> passes) {
  auto isCheaper = [](Operation *x, Operation *y) { return laneCost(x) < laneCost(y); };
  if (op != *llvm::max_element(passes, isCheaper))
    return {};
  Emitter b(op);
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  Value next = distance(b, {lane, lane, 1}, op, address);
  return next ? next : b.i64(kBytesAhead);
}

void prefetchRegular(linalg::GenericOp op, StrideAnalysis &lanes, const Passes &passesOf) {
  Emitter b(op);
  int64_t loads = llvm::range_size(op.getOps<tw::ReadOp>());
  bool pauses = false;
  for (tw::ReadOp read : op.getOps<tw::ReadOp>()) {
    auto passes = passesOf.lookup(read->removeAttr(kLoadNumber));
    std::optional<Rows> rows = Rows::of(op, read, lanes);
    if (!rows || read.getLookahead())
      continue;
    pauses |= rows->areBroken;
    Value ahead;
    if (rows->bytes <= kLongestShortRow)
      ahead = distanceToLaterRow(op, read.getAddress(), *rows, kBytesAhead / loads);
    else if (passes.size() > 1 && !rows->axis && rows->bytes <= kLongestCachedRow)
      ahead = distanceInPasses(op, read.getAddress(), passes);
    else if (rows->bytes >= kBytesAhead || op.getNumResults() != 0)
      ahead = b.i64(kBytesAhead);
    else if (rows->areBroken)
      ahead = b.i64(kBytesAheadBetweenRuns);
    if (ahead)
      read.getLookaheadMutable().assign(ahead);
  }

  auto write = firstInBody<tw::WriteOp>(op);
  std::optional<Rows> rows =
      write ? Rows::of(op, write.getAddress(), write.getValue().getType(), lanes) : std::nullopt;
  if (!rows)
    return;
  Value ahead = rows->bytes <= kLongestShortRow
                    ? distanceToLaterRow(op, write.getAddress(), *rows, kBytesAhead / 2)
                    : b.i64(pauses ? kBytesAheadBetweenRuns : kStoredBytesAhead);
  if (ahead)
    write.getLookaheadMutable().assign(ahead);
}

/// Empty unless the rows of the next tile are worth prefetching one by one.
std::optional<Rows> rowsOfTile(linalg::GenericOp op, tw::ReadOp read, StrideAnalysis &lanes) {
  std::optional<Rows> rows = Rows::of(op, read, lanes);
  bool isTile = rows && rows->axis && !rows->spacing.isFlat() && rows->bytes <= kLongestShortRow;
  return isTile ? rows : std::nullopt;
}

void prefetchNextRow(Emitter &b, const Target &target, linalg::GenericOp op, Value address,
                     const Rows &rows, Value row) {
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  lane[*rows.axis] = row;
  auto move = Forecast{lane, lane, 1, /*readsTensors=*/false}.of(b, op, address);
  if (!move)
    return;
  MemoryEmitter memory(b, target);
  Value first = memory.pointer(move->to);
  memory.prefetchRow(first, b.i64(0), rows.bytes);
}

} // namespace

void prefetchGatheredRows(func::FuncOp kernel) {
  StrideAnalysis lanes;
  kernel.walk([&](linalg::GenericOp op) {
    auto read = firstInBody<tw::ReadOp>(op);
    std::optional<Rows> rows = read ? Rows::of(op, read, lanes) : std::nullopt;
    if (rows && rows->axis && rows->spacing.isOpaque() && rows->bytes <= kLongestShortRow)
      prefetchGathered(op, read, *rows->axis, rows->ahead(kBytesAhead));
  });
  eraseUnusedOperations(kernel);
}

void numberLoads(func::FuncOp kernel) {
  int64_t count = 0;
  kernel.walk([&](linalg::GenericOp op) {
    for (tw::ReadOp read : op.getOps<tw::ReadOp>())
      read->setAttr(kLoadNumber, Builder(op).getI64IntegerAttr(count++));
  });
}

void prefetchRegularRows(func::FuncOp kernel) {
  StrideAnalysis lanes;
  Passes passes;
  kernel.walk([&](tw::ReadOp read) {
    auto loop = dyn_cast<linalg::GenericOp>(read->getParentOp());
    if (Attribute number = read->getAttr(kLoadNumber); number && loop)
      passes[number].push_back(loop);
  });
  kernel.walk([&](linalg::GenericOp op) { prefetchRegular(op, lanes, passes); });
  eraseUnusedOperations(kernel);
}

SmallVector<linalg::GenericOp> loadsBefore(Operation *product) {
  SmallVector<linalg::GenericOp> loads;
  for (Operation *op = product->getPrevNode(); op && !isProduct(op) && !isa<scf::ForOp>(op);
       op = op->getPrevNode())
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && firstInBody<tw::ReadOp>(generic))
      loads.push_back(generic);
  return loads;
}

int64_t mostRowsToPrefetch(ArrayRef<linalg::GenericOp> loads) {
  StrideAnalysis lanes;
  int64_t most = 0;
  for (linalg::GenericOp op : loads)
    for (tw::ReadOp read : op.getOps<tw::ReadOp>())
      if (std::optional<Rows> rows = rowsOfTile(op, read, lanes))
        most = std::max(most, op.getStaticLoopRanges()[*rows->axis]);
  return most;
}

void prefetchShareOfNextTile(Emitter &b, const Target &target, linalg::GenericOp op, Value share,
                             Value shares) {
  StrideAnalysis lanes;
  for (tw::ReadOp read : op.getBody()->getOps<tw::ReadOp>()) {
    std::optional<Rows> rows = rowsOfTile(op, read, lanes);
    if (!rows)
      continue;
    // In fixed point, so that the division leaves the loops.
    constexpr int64_t kOne = int64_t{1} << 32;
    Value all = b.index(op.getStaticLoopRanges()[*rows->axis] * kOne);
    Value each = b.add(b.createOrFold<arith::DivUIOp>(all, shares), 1);
    auto firstRow = [&](Value number) {
      return b.createOrFold<arith::DivUIOp>(b.mul(number, each), b.index(kOne));
    };
    Value begin = firstRow(share), end = firstRow(b.add(share, 1));
    b.loop(begin, end, 1, {}, [&](Value row, ValueRange) {
      prefetchNextRow(b, target, op, read.getAddress(), *rows, row);
      return SmallVector<Value>();
    });
  }
}

} // namespace tilewright
