#include "CPU/Tiles.h"

#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"
#include "Transforms/TileLinalg.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {

/// Loops without a size are cut into single steps.
static LogicalResult tile(IRRewriter &rewriter, linalg::LinalgOp op,
                          ArrayRef<std::pair<unsigned, int64_t>> sizes,
                          ArrayRef<int64_t> interchange = {}) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  TileOptions options;
  options.interchange.assign(interchange);
  options.sizes.assign(extents.size(), 1);
  for (auto [loop, size] : sizes)
    options.sizes[loop] = size;
  for (auto [size, extent] : llvm::zip(options.sizes, extents))
    size = size >= extent ? 0 : size;
  return tileLinalg(rewriter, op, options);
}

static LogicalResult tileGeneric(IRRewriter &rewriter, linalg::GenericOp op, const Target &target) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.empty())
    return success();
  unsigned axis = innermostAxis(extents);
  // Full vectors of scattered elements beat pairs of adjacent ones.
  auto *longest = llvm::max_element(extents);
  if (extents[axis] <= 2 && *longest >= target.lanes() && isVectorizable(op))
    axis = longest - extents.begin();
  return tile(rewriter, op, {{axis, extents[axis]}});
}

static LogicalResult tileTranspose(IRRewriter &rewriter, linalg::TransposeOp op,
                                   const Target &target) {
  ArrayRef<int64_t> shape = shapeOf(op.getInit());
  unsigned columns = innermostAxis(shape), rows = op.getPermutation()[columns];
  int64_t bytes = elementBytes(op.getInit().getType());
  return tile(rewriter, op,
              {{rows, Target::kCacheLineBytes / bytes}, {columns, target.vectorBits / 8 / bytes}});
}

static LogicalResult tileProduct(IRRewriter &rewriter, linalg::LinalgOp op, const Target &target) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned m = extents.size() - 3, n = m + 1, k = m + 2;
  int64_t lanes = target.vectorBits / elementBits(op.getDpsInits()[0].getType());
  int64_t vectors =
      std::min<int64_t>(llvm::divideCeil(extents[n], lanes), target.vectorRegisters / 8);
  // Beside the accumulators, registers hold a row of the right operand and an element of the left.
  int64_t rows = std::min<int64_t>((target.vectorRegisters - vectors - 2) / vectors, 16);
  if (extents[m] >= rows && rows > 8)
    rows = 8;

  // A panel of the right operand stays in the first-level cache while the rows go by.
  auto order = llvm::to_vector(llvm::seq<int64_t>(extents.size()));
  std::swap(order[m], order[n]);
  auto tilePart = [&](Operation *part, int64_t height) {
    return tile(rewriter, cast<linalg::LinalgOp>(part),
                {{m, height}, {n, vectors * lanes}, {k, extents[k]}}, order);
  };
  int64_t rest = extents[m] % rows;
  if (rest == 0 || extents[m] < rows)
    return tilePart(op, rows);
  // A block of very few rows would wait for its own sums: share the last two blocks evenly.
  int64_t lastHeight = rest;
  if (rest < rows / 2 && (rest + rows) % 2 == 0 && extents[m] > 2 * rows) {
    rest += rows;
    lastHeight = rest / 2;
  }
  rewriter.setInsertionPoint(op);
  auto [most, last] = linalg::splitOp(rewriter, cast<TilingInterface>(op.getOperation()), m,
                                      rewriter.getIndexAttr(extents[m] - rest));
  return success(succeeded(tilePart(most, rows)) && succeeded(tilePart(last, lastHeight)));
}

LogicalResult tileForTarget(func::FuncOp kernel, const Target &target) {
  SmallVector<linalg::LinalgOp> operations;
  kernel.walk([&](linalg::LinalgOp op) { operations.push_back(op); });
  IRRewriter rewriter(kernel.getContext());
  for (linalg::LinalgOp op : operations) {
    LogicalResult tiled =
        llvm::TypeSwitch<Operation *, LogicalResult>(op)
            .Case([&](linalg::GenericOp generic) { return tileGeneric(rewriter, generic, target); })
            .Case([&](linalg::TransposeOp swap) { return tileTranspose(rewriter, swap, target); })
            .Case<linalg::MatmulOp, linalg::BatchMatmulOp>(
                [&](auto) { return tileProduct(rewriter, op, target); })
            .Default([](Operation *other) { return other->emitOpError("has no CPU tiling"); });
    if (failed(tiled))
      return failure();
  }

  // The lane analysis reads `arith`.
  kernel.walk([&](affine::AffineApplyOp apply) {
    rewriter.setInsertionPoint(apply);
    rewriter.replaceOp(apply, *affine::expandAffineMap(rewriter, apply.getLoc(),
                                                       apply.getAffineMap(), apply.getOperands()));
  });
  return success();
}

} // namespace tilewright
