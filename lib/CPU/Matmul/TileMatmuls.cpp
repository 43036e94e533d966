#include "CPU/Explain/Remarks.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/Prefetch/TilePrefetcher.h"
#include "CPU/Vectorize/Tiles.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

/// Some rows of a matmul, which are cut into blocks of one height.
struct Band {
  linalg::LinalgOp op;
  int64_t firstRow, height;
};

SmallVector<Band, 2> splitIntoBands(IRRewriter &rewriter, linalg::LinalgOp op,
                                    RegisterBlock block) {
  unsigned m = op.getNumLoops() - 3;
  int64_t rows = op.getStaticLoopRanges()[m], height = block.rows, rest = rows % height;
  if (rest == 0 || rows < height)
    return {{op, 0, height}};
  // A block of very few rows cannot hide the latency of its sums, so the last two share evenly.
  int64_t lastHeight = rest;
  if (rest < height / 2 && (rest + height) % (2 * block.rowsPerVector) == 0 && rows > 2 * height) {
    rest += height;
    lastHeight = rest / 2;
  }
  rewriter.setInsertionPoint(op);
  auto [most, last] = linalg::splitOp(rewriter, cast<TilingInterface>(op.getOperation()), m,
                                      rewriter.getIndexAttr(rows - rest));
  return {{cast<linalg::LinalgOp>(most.getOperation()), 0, height},
          {cast<linalg::LinalgOp>(last.getOperation()), rows - rest, lastHeight}};
}

/// Emits the number of the current block in `nest`, and the count of all that run.
std::pair<Value, Value> blockNumber(Emitter &b, ArrayRef<scf::ForOp> nest) {
  Value number = b.index(0), count = b.index(1);
  for (scf::ForOp loop : nest) {
    auto inSteps = [&](Value rows) { return b.createOrFold<arith::DivUIOp>(rows, loop.getStep()); };
    Value trips = b.add(inSteps(b.add(loop.getUpperBound(), -1)), 1);
    number = b.add(b.mul(number, trips), inSteps(loop.getInductionVar()));
    count = b.mul(count, trips);
  }
  return {number, count};
}

/// How many shares of the prefetches each block of `nest` takes, if it has time for `room`.
/// A share costs its arithmetic even if it gets no row, so there are no more shares than `rows`.
int64_t sharesPerBlock(ArrayRef<scf::ForOp> nest, int64_t room, int64_t rows) {
  for (scf::ForOp loop : nest)
    rows /= loop.getStaticTripCount()->getSExtValue();
  int64_t most = std::max<int64_t>(std::min(rows, room), 1);
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(most));
}

void prefetchInBlocks(ArrayRef<scf::ForOp> nest, const TilePrefetcher &prefetcher, int64_t parts) {
  Emitter b(&scf::ForOp(nest.back()).getBody()->front());
  auto [block, blocks] = blockNumber(b, nest);
  auto loop = scf::ForOp::create(b, b.index(0), b.index(parts), b.index(1));
  loop->setAttr(tw::kPrefetches, b.getUnitAttr());
  b.setInsertionPointToStart(loop.getBody());
  Value share = b.add(b.mul(block, parts), loop.getInductionVar());
  prefetcher.emitShare(b, share, b.mul(blocks, parts));
}

/// `loop` runs over rows if `overRows`, and otherwise over the columns of a single block of rows.
void skipDeadRows(scf::ForOp loop, bool overRows, Value liveRows) {
  Emitter b(loop);
  Value end = loop.getUpperBound();
  loop.setUpperBound(
      overRows ? b.createOrFold<arith::MinSIOp>(end, liveRows)
               : b.select(b.compare(Emitter::Predicate::sgt, liveRows, 0), end, b.index(0)));
}

LogicalResult tileMatmul(linalg::LinalgOp op, Value liveRows, const Target &target) {
  IRRewriter rewriter(op.getContext());
  RegisterBlock block = RegisterBlock::of(op, target);
  TilePrefetcher prefetcher(op, /*trips=*/1, target);
  // Earlier loads belong to an earlier matmul, which is a loop by now if it needed tiling.
  for (Operation *load = op->getPrevNode(); load && !isMatmul(load) && !isa<scf::ForOp>(load);
       load = load->getPrevNode())
    prefetcher.add(load);
  unsigned m = op.getNumLoops() - 3, n = m + 1, k = m + 2;
  // A panel of the right operand stays in the first-level cache while the rows go by.
  SmallVector<int64_t> order = swapping(op.getNumLoops(), m, n);

  for (Band band : splitIntoBands(rewriter, op, block)) {
    SmallVector<int64_t> extents = band.op.getStaticLoopRanges();
    if (band.firstRow == 0)
      explain(band.op.getLoc(), "",
              "sums blocks of " +
                  describeShape({band.height, std::min(block.columns, extents[n])}) +
                  " in registers" + (isTransposed(band.op, 1) ? ", along K" : ""));
    SmallVector<std::pair<unsigned, int64_t>> sizes{
        {m, band.height}, {n, block.columns}, {k, extents[k]}};
    if (isa<linalg::ContractOp>(band.op))
      sizes.emplace_back(0, extents[0]);
    FailureOr<SmallVector<scf::ForOp>> nest = tileAxes(rewriter, band.op, sizes, order);
    if (failed(nest))
      return failure();
    if (nest->empty())
      continue;
    // Skipping rows makes the count of blocks dynamic, so this comes first.
    int64_t steps = extents[k] / block.depth;
    int64_t multiplies = steps * band.height / block.rowsPerVector * block.vectors;
    int64_t room = multiplies / target.tuning.multipliesPerPrefetch;
    int64_t shares = sharesPerBlock(*nest, room, prefetcher.mostRows());
    if (liveRows)
      skipDeadRows(nest->back(), /*overRows=*/extents[m] > band.height,
                   Emitter(nest->front()).add(liveRows, -band.firstRow));
    if (band.firstRow == 0)
      prefetchInBlocks(*nest, prefetcher, std::gcd(shares, steps));
  }
  return success();
}

} // namespace

LogicalResult tileMatmuls(func::FuncOp kernel, const Target &target) {
  // Rows are followed through whole matmuls, so this comes before any is tiled.
  SmallVector<linalg::LinalgOp> matmuls = matmulsOf(kernel);
  SmallVector<Value> liveRows =
      llvm::map_to_vector(matmuls, [](linalg::LinalgOp op) { return emitLiveRows(op); });
  for (auto [matmul, rows] : llvm::zip_equal(matmuls, liveRows))
    if (failed(tileMatmul(matmul, rows, target)))
      return failure();
  eraseUnusedOperations(kernel);
  return success();
}

} // namespace tilewright
