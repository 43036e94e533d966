#include "CPU/Vectorize/Tiles.h"

#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"
#include "Transforms/TileLinalg.h"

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

static LogicalResult tileGeneric(IRRewriter &rewriter, linalg::GenericOp op, const Target &target) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.empty())
    return success();
  unsigned axis = innermostAxis(extents);
  // Full vectors of scattered elements are faster than vectors of two adjacent ones.
  auto *longest = llvm::max_element(extents);
  if (extents[axis] <= 2 && *longest >= target.lanes() && isVectorizable(op))
    axis = longest - extents.begin();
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
  for (linalg::LinalgOp op : operations) {
    LogicalResult tiled =
        llvm::TypeSwitch<Operation *, LogicalResult>(op)
            .Case([&](linalg::GenericOp generic) { return tileGeneric(rewriter, generic, target); })
            .Case([&](linalg::TransposeOp swap) { return tileTranspose(rewriter, swap, target); })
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
