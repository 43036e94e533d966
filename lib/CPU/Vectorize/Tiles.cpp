#include "CPU/Vectorize/Tiles.h"

#include "Analysis/Bodies.h"
#include "CPU/Prefetch/TilePrefetcher.h"
#include "Dialect/Generics.h"
#include "Dialect/Programs.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/TileLinalg.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {

FailureOr<SmallVector<scf::ForOp>> tileAxes(RewriterBase &rewriter, linalg::LinalgOp op,
                                            ArrayRef<std::pair<unsigned, int64_t>> sizes,
                                            ArrayRef<int64_t> interchange) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  TileOptions options;
  options.interchange.assign(interchange);
  options.sizes.assign(extents.size(), 1);
  for (auto [loop, size] : sizes)
    options.sizes[loop] = size;
  for (auto [size, extent] : llvm::zip(options.sizes, extents))
    size = size >= extent ? 0 : size;
  FailureOr<scf::SCFTilingResult> tiled = tileLinalg(rewriter, op, options);
  if (failed(tiled))
    return failure();
  return llvm::map_to_vector(tiled->loops, [](Operation *loop) { return cast<scf::ForOp>(loop); });
}

static bool isRepeatedInProgram(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop && !isProgramLoop(loop);
}

/// Whether `op` sums short rows in each trip of a loop, as a thin matmul does. A `lookahead` serves
/// those badly: it is repeated in each vector, and one that feeds `op` would come in a burst.
static bool sumsShortRows(linalg::GenericOp op, const Tuning &tuning) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  return isRepeatedInProgram(op) && extents.size() == 2 && firstInBody<tw::CombineOp>(op) &&
         reductionAxis(op) == 0 && extents[0] > 1 && extents[1] > 1 &&
         extents[1] <= tuning.longestSummedRow;
}

/// Each row prefetches a share of what `op`, and the loads that feed it, will read in a later trip.
static LogicalResult tileAndPrefetch(IRRewriter &rewriter, linalg::GenericOp op,
                                     const Target &target) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  int64_t work = std::max<int64_t>(extents[0] * extents[1] / target.lanes() * laneCost(op), 1);
  TilePrefetcher prefetcher(op, llvm::divideCeil(target.tuning.prefetchWork, work), target);
  for (Operation *load : prefetcher.add(op))
    cast<tw::ReadOp>(load).getLookaheadMutable().clear();
  for (Value source : llvm::SetVector<Value>(llvm::from_range, sourceTensors(op)))
    if (Operation *producer = source.getDefiningOp())
      prefetcher.add(producer);

  FailureOr<SmallVector<scf::ForOp>> nest = tileAxes(rewriter, op, {{1, extents[1]}});
  if (failed(nest))
    return failure();
  Emitter b(&nest->front().getBody()->front());
  prefetcher.emitShare(b, nest->front().getInductionVar(), b.index(extents[0]));
  return success();
}

/// Memory serves a few streams fastest if they take short turns. Gives the lanes of a turn, if `op`
/// is a step along such streams; or 0.
static int64_t lanesInTurn(linalg::GenericOp op, const Tuning &tuning) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  auto read = firstInBody<tw::ReadOp>(op);
  if (!isRepeatedInProgram(op) || !read || !isElementwise(op) || extents.size() != 2 ||
      extents[0] != tuning.streamedRows)
    return 0;
  int64_t lanes = tuning.turnBytes / elementBytes(read.getType());
  return extents[1] > lanes && extents[1] % lanes == 0 ? lanes : 0;
}

static LogicalResult tileGeneric(IRRewriter &rewriter, linalg::GenericOp op, const Target &target) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.empty())
    return success();
  unsigned axis = innermostAxis(extents);
  // Full vectors of scattered elements are faster than vectors of two adjacent ones.
  auto *longest = llvm::max_element(extents);
  if (extents[axis] <= 2 && *longest >= target.lanes() && isVectorizable(op))
    axis = longest - extents.begin();
  if (axis == 1 && sumsShortRows(op, target.tuning))
    return tileAndPrefetch(rewriter, op, target);
  if (int64_t lanes = axis == 1 ? lanesInTurn(op, target.tuning) : 0)
    return tileAxes(rewriter, op, {{1, lanes}}, /*interchange=*/{1, 0});
  return tileAxes(rewriter, op, {{axis, extents[axis]}});
}

TransposedAxes::TransposedAxes(linalg::TransposeOp op)
    : columns(innermostAxis(shapeOf(op.getInit()))), bytes(elementBytes(op.getInit().getType())) {
  while (op.getPermutation()[columns] == columns)
    bytes *= shapeOf(op.getInit())[columns--];
  rows = op.getPermutation()[columns];
}

static LogicalResult tileTranspose(IRRewriter &rewriter, linalg::TransposeOp op,
                                   const Target &target) {
  auto [rows, columns, bytes] = TransposedAxes(op);
  SmallVector<std::pair<unsigned, int64_t>> sizes{{rows, Target::kCacheLineBytes / bytes},
                                                  {columns, target.vectorBits / 8 / bytes}};
  for (unsigned axis : llvm::seq(columns + 1, op.getNumLoops()))
    sizes.emplace_back(axis, shapeOf(op.getInit())[axis]);
  return tileAxes(rewriter, op, sizes);
}

LogicalResult tileForTarget(func::FuncOp kernel, const Target &target) {
  SmallVector<linalg::LinalgOp> operations;
  kernel.walk([&](linalg::LinalgOp op) {
    if (!isa<linalg::ContractionOpInterface>(*op))
      operations.push_back(op);
  });
  IRRewriter rewriter(kernel.getContext());
  // Users come first, since they look at their producers.
  for (linalg::LinalgOp op : llvm::reverse(operations)) {
    LogicalResult tiled =
        llvm::TypeSwitch<Operation *, LogicalResult>(op)
            .Case([&](linalg::GenericOp generic) { return tileGeneric(rewriter, generic, target); })
            .Case([&](linalg::TransposeOp swap) { return tileTranspose(rewriter, swap, target); })
            .Default([](Operation *other) { return other->emitOpError("has no CPU tiling"); });
    if (failed(tiled))
      return failure();
  }

  eraseUnusedOperations(kernel);

  // The lane analysis reads `arith`.
  kernel.walk([&](affine::AffineApplyOp apply) {
    rewriter.setInsertionPoint(apply);
    rewriter.replaceOp(apply, *affine::expandAffineMap(rewriter, apply.getLoc(),
                                                       apply.getAffineMap(), apply.getOperands()));
  });
  return success();
}

} // namespace tilewright
