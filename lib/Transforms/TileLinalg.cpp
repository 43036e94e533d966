// MLIR's tiling interface builds the loops. This file decides what may be tiled and fused, where
// upstream would silently produce wrong values.

#include "Transforms/TileLinalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Whether `index` is a sum of loops with positive factors. Only then does a tile of the loops
/// touch a slice that the same expression can index from the slice's start.
bool isPositiveCombination(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return isa<AffineDimExpr>(index);
  if (index.getKind() == AffineExprKind::Add)
    return isPositiveCombination(binary.getLHS()) && isPositiveCombination(binary.getRHS());
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return index.getKind() == AffineExprKind::Mul && factor && factor.getValue() > 0 &&
         isPositiveCombination(binary.getLHS());
}

bool canTileLoop(linalg::LinalgOp op, unsigned loop) {
  return llvm::all_of(op.getIndexingMapsArray(), [&](AffineMap map) {
    return llvm::all_of(map.getResults(), [&](AffineExpr index) {
      return !index.isFunctionOfDim(loop) || isPositiveCombination(index);
    });
  });
}

bool hasPureBody(linalg::LinalgOp op) {
  return llvm::all_of(*op.getBlock(), [](Operation &inner) { return isMemoryEffectFree(&inner); });
}

/// Whether several iterations of `loop` update one element of an output.
bool accumulates(linalg::LinalgOp op, unsigned loop) {
  if (op.getIteratorTypesArray()[loop] == utils::IteratorType::reduction)
    return true;
  return llvm::any_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    return !llvm::is_contained(op.getMatchingIndexingMap(&init).getResults(),
                               getAffineDimExpr(loop, op.getContext()));
  });
}

bool tilesAnything(ArrayRef<int64_t> sizes) {
  return llvm::any_of(sizes, [](int64_t size) { return size != 0; });
}

LogicalResult checkTileable(linalg::LinalgOp op, const TileOptions &options) {
  if (llvm::any_of(options.sizes, [](int64_t size) { return size < 0; }))
    return op.emitOpError("cannot be tiled by a negative size");
  if (!isPermutationVector(options.interchange))
    return op.emitOpError("cannot be tiled: the interchange is not a permutation");
  for (auto [loop, size] : llvm::enumerate(options.sizes))
    if (size != 0 && loop < op.getNumLoops() && !canTileLoop(op, loop))
      return op.emitOpError("cannot be tiled along loop ")
             << loop << ": an operand's index is not a sum of loops with positive factors";
  if (options.useForall && !hasPureBody(op))
    return op.emitOpError("cannot be tiled with scf.forall: its body has side effects");
  return success();
}

bool canFuse(Operation *producer) {
  auto op = dyn_cast<linalg::LinalgOp>(producer);
  return op && op.hasPureTensorSemantics() && hasPureBody(op) &&
         llvm::all_of(llvm::seq(op.getNumLoops()),
                      [&](unsigned loop) { return canTileLoop(op, loop); });
}

FailureOr<scf::SCFTilingResult> tileAndFuse(RewriterBase &rewriter, linalg::LinalgOp op,
                                            const scf::SCFTilingOptions &tiling,
                                            bool revisitsOutputs) {
  using Fusion = scf::SCFTileAndFuseOptions;
  Fusion fusion;
  fusion.setTilingOptions(tiling).setFusionControlFn(
      [&](tensor::ExtractSliceOp, OpResult producer,
          bool isDestination) -> std::optional<Fusion::ControlFnResult> {
        // Inside a reduction's loop, the initial value would overwrite the partial result.
        if ((isDestination && revisitsOutputs) || !canFuse(producer.getOwner()))
          return std::nullopt;
        return Fusion::ControlFnResult{};
      });
  auto fused = scf::tileConsumerAndFuseProducersUsingSCF(
      rewriter, cast<TilingInterface>(op.getOperation()), fusion);
  if (failed(fused))
    return failure();

  scf::SCFTilingResult result;
  result.tiledOps = fused->tiledAndFusedOps.takeVector();
  result.loops = fused->loops;
  for (Value value : op->getResults())
    result.replacements.push_back(fused->replacements.lookup(value));
  rewriter.replaceOp(op, result.replacements);

  for (Operation *producer : fused->fusedProducers)
    for (Operation *user : llvm::make_early_inc_range(producer->getUsers()))
      if (isa<tensor::ExtractSliceOp>(user) && user->use_empty())
        rewriter.eraseOp(user);
  // A producer comes after its first consumer here, but may have a later one too.
  while (true) {
    auto dead = llvm::find_if(fused->fusedProducers, [](Operation *p) { return p->use_empty(); });
    if (dead == fused->fusedProducers.end())
      return result;
    Operation *producer = *dead;
    fused->fusedProducers.erase(dead);
    rewriter.eraseOp(producer);
  }
}

/// Builds one nest, of `scf.for` or `scf.forall`. There is a size for each loop of `op`.
FailureOr<scf::SCFTilingResult> tileOnce(RewriterBase &rewriter, linalg::LinalgOp op,
                                         const TileOptions &options) {
  if (!tilesAnything(options.sizes)) {
    scf::SCFTilingResult untouched;
    untouched.tiledOps = {op};
    untouched.replacements = llvm::to_vector_of<Value>(op->getResults());
    return untouched;
  }
  scf::SCFTilingOptions tiling;
  tiling.setTileSizes(getAsIndexOpFoldResult(op.getContext(), options.sizes));
  tiling.setInterchange(options.interchange);
  if (options.useForall)
    tiling.setLoopType(scf::SCFTilingOptions::LoopType::ForallOp);

  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  if (options.fuseProducers && op.hasPureTensorSemantics())
    return tileAndFuse(rewriter, op, tiling,
                       llvm::any_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
                         return options.sizes[loop] != 0 && accumulates(op, loop);
                       }));
  auto result = scf::tileUsingSCF(rewriter, cast<TilingInterface>(op.getOperation()), tiling);
  if (succeeded(result))
    rewriter.replaceOp(op, result->replacements);
  return result;
}

/// Where a memref operation reads a tensor through a buffer, slices the tensor and not the buffer.
void sliceTensorInputs(RewriterBase &rewriter, ArrayRef<Operation *> slices) {
  for (Operation *slice : slices) {
    auto view = dyn_cast<memref::SubViewOp>(slice);
    auto buffer = view ? view.getSource().getDefiningOp<bufferization::ToBufferOp>() : nullptr;
    if (!buffer || !buffer.getReadOnly())
      continue;
    rewriter.setInsertionPoint(view);
    Value tile = tensor::ExtractSliceOp::create(rewriter, view.getLoc(), buffer.getTensor(),
                                                view.getMixedOffsets(), view.getMixedSizes(),
                                                view.getMixedStrides());
    rewriter.replaceOpWithNewOp<bufferization::ToBufferOp>(view, view.getType(), tile,
                                                           /*read_only=*/true);
    if (buffer->use_empty())
      rewriter.eraseOp(buffer);
  }
}

/// The operations still to tile. Fusion erases some of them before their turn.
struct Worklist : RewriterBase::Listener {
  void notifyOperationErased(Operation *op) override { pending.remove(op); }
  llvm::SetVector<Operation *> pending;
};

} // namespace

FailureOr<scf::SCFTilingResult> tileLinalg(RewriterBase &rewriter, linalg::LinalgOp op,
                                           const TileOptions &options) {
  if (failed(checkTileable(op, options)))
    return failure();
  int64_t loops = op.getNumLoops();
  TileOptions outer = options;
  outer.sizes.resize(loops, 0);
  llvm::erase_if(outer.interchange, [&](int64_t loop) { return loop >= loops; });
  if (!options.useForall)
    return tileOnce(rewriter, op, outer);

  TileOptions inner = outer;
  inner.useForall = false;
  for (int64_t loop = 0; loop < loops; ++loop)
    (accumulates(op, loop) ? outer : inner).sizes[loop] = 0;
  if (!tilesAnything(outer.sizes))
    return tileOnce(rewriter, op, inner);
  auto parallel = tileOnce(rewriter, op, outer);
  if (failed(parallel) || !tilesAnything(inner.sizes))
    return parallel;
  auto sequential = tileOnce(rewriter, cast<linalg::LinalgOp>(parallel->tiledOps.front()), inner);
  if (failed(sequential))
    return failure();
  parallel->tiledOps = sequential->tiledOps;
  llvm::append_range(parallel->loops, sequential->loops);
  return parallel;
}

LogicalResult tileAllLinalg(Operation *root, const TileOptions &options) {
  Worklist worklist;
  bool tileable = true;
  root->walk([&](linalg::LinalgOp op) {
    tileable &= succeeded(checkTileable(op, options));
    worklist.pending.insert(op);
  });
  if (!tileable)
    return failure();

  // Consumers first, so that they find their producers whole.
  IRRewriter rewriter(root->getContext(), &worklist);
  while (!worklist.pending.empty()) {
    auto op = cast<linalg::LinalgOp>(worklist.pending.pop_back_val());
    Location loc = op.getLoc();
    auto tiled = tileLinalg(rewriter, op, options);
    if (failed(tiled))
      return emitError(loc, "MLIR's tiling interface cannot tile this operation");
    sliceTensorInputs(rewriter, tiled->generatedSlices);
  }
  return success();
}

} // namespace tilewright
