#include "CPU/Products/TileProducts.h"

#include "CPU/Fusion/Prefetch.h"
#include "CPU/Products/LiveRows.h"
#include "CPU/Tiles.h"
#include "Dialect/Emitter.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

using namespace mlir;

namespace tilewright {
namespace {

/// The accumulators that fit in registers.
struct RegisterBlock {
  int64_t rows, columns;

  static RegisterBlock of(linalg::LinalgOp op, const Target &target) {
    SmallVector<int64_t> extents = op.getStaticLoopRanges();
    int64_t lanes = target.vectorBits / elementBits(op.getDpsInits()[0].getType());
    int64_t vectors =
        std::min<int64_t>(llvm::divideCeil(extents.end()[-2], lanes), target.vectorRegisters / 8);
    // Beside them, registers hold a row of the right operand and an element of the left.
    int64_t rows = std::min<int64_t>((target.vectorRegisters - vectors - 2) / vectors, 16);
    if (extents.end()[-3] >= rows && rows > 8)
      rows = 8;
    return {rows, vectors * lanes};
  }
};

/// Some rows of a product, which are cut into blocks of one height.
struct Band {
  linalg::LinalgOp op;
  int64_t firstRow, height;
};

SmallVector<Band, 2> splitIntoBands(IRRewriter &rewriter, linalg::LinalgOp op, int64_t height) {
  unsigned m = op.getNumLoops() - 3;
  int64_t rows = op.getStaticLoopRanges()[m], rest = rows % height;
  if (rest == 0 || rows < height)
    return {{op, 0, height}};
  // A block of very few rows would wait for its own sums: share the last two blocks evenly.
  int64_t lastHeight = rest;
  if (rest < height / 2 && (rest + height) % 2 == 0 && rows > 2 * height) {
    rest += height;
    lastHeight = rest / 2;
  }
  rewriter.setInsertionPoint(op);
  auto [most, last] = linalg::splitOp(rewriter, cast<TilingInterface>(op.getOperation()), m,
                                      rewriter.getIndexAttr(rows - rest));
  return {{cast<linalg::LinalgOp>(most.getOperation()), 0, height},
          {cast<linalg::LinalgOp>(last.getOperation()), rows - rest, lastHeight}};
}

/// Emits the number of the current block in `nest`, and gives it with the count of all.
std::pair<Value, int64_t> blockNumber(Emitter &b, ArrayRef<scf::ForOp> nest) {
  Value number = b.index(0);
  int64_t count = 1;
  for (scf::ForOp loop : nest) {
    int64_t trips = loop.getStaticTripCount()->getSExtValue();
    number = b.add(b.mul(number, trips),
                   b.createOrFold<arith::DivUIOp>(loop.getInductionVar(), loop.getStep()));
    count *= trips;
  }
  return {number, count};
}

/// `loop` runs over rows if `overRows`, and otherwise over the columns of a single block of rows.
void skipDeadRows(scf::ForOp loop, bool overRows, Value liveRows) {
  Emitter b(loop);
  Value end = loop.getUpperBound();
  loop.setUpperBound(
      overRows ? b.createOrFold<arith::MinSIOp>(end, liveRows)
               : b.select(b.compare(Emitter::Predicate::sgt, liveRows, 0), end, b.index(0)));
}

LogicalResult tileProduct(linalg::LinalgOp op, Value liveRows, const Target &target) {
  IRRewriter rewriter(op.getContext());
  RegisterBlock block = RegisterBlock::of(op, target);
  SmallVector<linalg::GenericOp> loads = loadsBefore(op);
  unsigned m = op.getNumLoops() - 3, n = m + 1, k = m + 2;
  // A panel of the right operand stays in the first-level cache while the rows go by.
  auto order = llvm::to_vector(llvm::seq<int64_t>(op.getNumLoops()));
  std::swap(order[m], order[n]);

  for (Band band : splitIntoBands(rewriter, op, block.rows)) {
    SmallVector<int64_t> extents = band.op.getStaticLoopRanges();
    FailureOr<SmallVector<scf::ForOp>> nest =
        tileAxes(rewriter, band.op, {{m, band.height}, {n, block.columns}, {k, extents[k]}}, order);
    if (failed(nest))
      return failure();
    if (nest->empty())
      continue;
    bool hasRowLoop = extents[m] > band.height;
    if (band.firstRow == 0) {
      auto b = Emitter(&nest->back().getBody()->front());
      auto [number, count] = blockNumber(b, *nest);
      for (linalg::GenericOp load : loads)
        prefetchShareOfNextTile(b, target, load, number, count);
    }
    if (liveRows)
      skipDeadRows(nest->back(), hasRowLoop, Emitter(nest->front()).add(liveRows, -band.firstRow));
  }
  return success();
}

} // namespace

LogicalResult tileProducts(func::FuncOp kernel, const Target &target) {
  // Rows are followed through whole products, so this comes before any is tiled.
  SmallVector<std::pair<linalg::LinalgOp, Value>> products;
  kernel.walk([&](linalg::LinalgOp op) {
    if (isa<linalg::MatmulOp, linalg::BatchMatmulOp>(op))
      products.emplace_back(op, Value());
  });
  for (auto &[op, liveRows] : products)
    if (auto plain = dyn_cast<linalg::MatmulOp>(op.getOperation()))
      liveRows = emitLiveRows(plain);
  return success(llvm::all_of(products, [&](auto product) {
    return succeeded(tileProduct(product.first, product.second, target));
  }));
}

} // namespace tilewright
