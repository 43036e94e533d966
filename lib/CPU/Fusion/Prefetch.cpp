// A processor follows a long row by itself, but cannot guess the next row, which lies in another
// page. Rows are followed beyond their tile, since the next tile usually goes on from there.

#include "CPU/Fusion/Prefetch.h"

#include "Analysis/Bodies.h"
#include "Analysis/Lanes.h"
#include "CPU/Fusion/Forecast.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// About what a core can wait for at once.
constexpr int64_t kBytesAhead = 4096;
constexpr int64_t kMostRowsAhead = 16;
constexpr int64_t kLongestShortRow = 2048;
/// The processor pauses between the passes over a long row.
constexpr int64_t kBytesAheadInLongRow = 8192;
/// A smaller block is not worth the arithmetic that finds the next.
constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kFewTrips = 8;

/// The rows of a load that is contiguous along them.
struct Rows {
  int64_t bytes;
  /// The axis that steps from row to row, and how it moves the address. Empty for a single row.
  std::optional<unsigned> axis = {};
  LaneTerm spacing = LaneTerm::uniform();

  static std::optional<Rows> of(linalg::GenericOp op, tw::ReadOp read, LaneAnalysis &lanes) {
    SmallVector<int64_t> extents = op.getStaticLoopRanges();
    if (extents.empty())
      return std::nullopt;
    unsigned columns = innermostAxis(extents);
    int64_t element = elementBytes(read.getType());
    if (lanes.along(read.getAddress(), columns).stride != element)
      return std::nullopt;
    Rows rows{extents[columns] * element};
    if (ShapedType::getNumElements(extents) != extents[columns]) {
      rows.axis = innermostAxis(ArrayRef(extents).take_front(columns));
      rows.spacing = lanes.along(read.getAddress(), *rows.axis);
    }
    return rows;
  }

  int64_t ahead(int64_t loads) const {
    return std::clamp<int64_t>(kBytesAhead / (bytes * loads), 1, kMostRowsAhead);
  }
};

Forecast laterRow(Emitter &b, ArrayRef<Value> lane, unsigned axis, int64_t ahead) {
  Forecast forecast{llvm::to_vector(lane), llvm::to_vector(lane)};
  forecast.laterLane[axis] = b.add(lane[axis], ahead);
  return forecast;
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
    found = laterRow(b, lane, axis, ahead).distance(b, op, read.getAddress());
    return SmallVector<Value>{found ? found : b.i64(0)};
  })[0];
  if (!found)
    return;
  AffineMap alongRows =
      b.getMultiDimIdentityMap(extents.size())
          .replace(b.getAffineDimExpr(columns), b.getAffineConstantExpr(0), extents.size(), 0);
  Value spread = mapLanes(b, extents, {{distances, alongRows}},
                          [](ValueRange in) { return llvm::to_vector(in); })[0];
  b.setInsertionPoint(read);
  read.getLookaheadMutable().assign(
      tensor::ExtractOp::create(b, spread, laneIndices(b, extents.size())));
}

/// The counter that moves `op` on to other memory, and its step: that of the innermost long loop
/// around it, or else the first program id. Null inside a `while`.
std::pair<Value, Value> movingCounter(Emitter &b, Operation *op) {
  auto kernel = op->getParentOfType<func::FuncOp>();
  while ((op = op->getParentOfType<LoopLikeOpInterface>())) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return {};
    if (std::optional<APInt> trips = loop.getStaticTripCount(); !trips || trips->ugt(kFewTrips))
      return {loop.getInductionVar(), loop.getStep()};
  }
  if (kernel.getNumArguments() < kGridArguments)
    return {};
  Value program = kernel.getArguments().take_back(kGridArguments).front();
  return {program, b.integer(program.getType(), 1)};
}

Value regularDistance(linalg::GenericOp op, Value address, const Rows &rows, int64_t loads) {
  Emitter b(op);
  if (rows.bytes > kLongestShortRow)
    return rows.bytes >= kBytesAheadInLongRow || op.getNumResults() != 0
               ? b.i64(kBytesAheadInLongRow)
               : Value();
  SmallVector<Value> lane(op.getNumLoops(), b.index(0));
  if (rows.axis)
    return rows.spacing.isFlat() || rows.spacing.isOpaque()
               ? Value()
               : laterRow(b, lane, *rows.axis, rows.ahead(loads)).distance(b, op, address);
  auto [counter, step] = movingCounter(b, op);
  if (!counter || rows.bytes < kSmallestBlock)
    return {};
  Value later = b.add(counter, b.mul(step, rows.ahead(loads)));
  return Forecast{lane, lane, counter, later}.distance(b, op, address);
}

} // namespace

void prefetchGatheredRows(func::FuncOp kernel) {
  LaneAnalysis lanes;
  kernel.walk([&](linalg::GenericOp op) {
    auto read = firstInBody<tw::ReadOp>(op);
    std::optional<Rows> rows = read ? Rows::of(op, read, lanes) : std::nullopt;
    if (rows && rows->axis && rows->spacing.isOpaque() && rows->bytes <= kLongestShortRow)
      prefetchGathered(op, read, *rows->axis, rows->ahead(1));
  });
  eraseUnusedOperations(kernel);
}

void prefetchRegularRows(func::FuncOp kernel) {
  LaneAnalysis lanes;
  kernel.walk([&](linalg::GenericOp op) {
    auto reads = op.getBody()->getOps<tw::ReadOp>();
    for (tw::ReadOp read : reads)
      if (std::optional<Rows> rows = Rows::of(op, read, lanes); rows && !read.getLookahead())
        if (Value distance = regularDistance(op, read.getAddress(), *rows, llvm::range_size(reads)))
          read.getLookaheadMutable().assign(distance);
  });
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
