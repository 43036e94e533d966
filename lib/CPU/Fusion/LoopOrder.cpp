#include "Analysis/Bodies.h"
#include "Analysis/Stride.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/GenericFuser.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright {

/// Along an axis shorter than this, vectors gain too little to pay for a transposition.
static constexpr int64_t kShortestVector = 4;

static void setIndexingMap(linalg::GenericOp op, OpOperand &operand, AffineMap map) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[operand.getOperandNumber()] = map;
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
}

/// Reorders the loops of a generic: loop `i` becomes what was loop `order[i]`. Totals keep their
/// shape. An elementwise result changes it accordingly, and its users get a view of it.
static void interchange(linalg::GenericOp op, ArrayRef<int64_t> order) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  AffineMap newOfOld = AffineMap::getPermutationMap(order, op.getContext());
  for (OpOperand *input : op.getDpsInputOperands())
    setIndexingMap(op, *input,
                   op.getMatchingIndexingMap(input).compose(inversePermutation(newOfOld)));
  SmallVector<int64_t> inverse = invertPermutationVector(order);
  for (auto index : op.getBody()->getOps<linalg::IndexOp>())
    index.setDim(inverse[index.getDim()]);
  if (op.getNumResults() == 0)
    return;
  if (op.getNumReductionLoops() != 0) {
    for (OpOperand &total : op.getDpsInitsMutable())
      setIndexingMap(op, total,
                     op.getMatchingIndexingMap(&total).compose(inversePermutation(newOfOld)));
    op.setIteratorTypesAttr(
        Builder(op).getArrayAttr(applyPermutation(op.getIteratorTypes().getValue(), order)));
    return;
  }

  Emitter b(op);
  Value result = op.getResult(0);
  Value output = emptyTensor(b, applyPermutation(extents, order), getElementTypeOrSelf(result));
  op.setDpsInitOperand(0, output);
  result.setType(output.getType());
  b.setInsertionPointAfter(op);
  Value restored = viewOf(b, result, newOfOld, extents);
  result.replaceAllUsesExcept(restored, restored.getDefiningOp());
}

/// Whether `op` only picks elements of other tensors, by the lane's position.
static bool isRearrangement(linalg::GenericOp op) {
  return isElementwise(op) && llvm::all_of(op.getBody()->without_terminator(), [&](Operation &in) {
           if (auto extract = dyn_cast<tensor::ExtractOp>(in))
             return llvm::all_of(extract.getIndices(),
                                 [&](Value i) { return isIndexArithmetic(op, i); });
           return isIndexArithmetic(op,
                                    isa<arith::SelectOp>(in) ? in.getOperand(0) : in.getResult(0));
         });
}

/// `tl.interleave` joins two blocks along a new axis, and then merges that with the one before. As
/// one generic that picks each lane's element, it fuses, and needs no vectors of two lanes.
static void interleaveByIndex(Operation *reshape) {
  Value pairs = reshape->getOperand(0);
  if (auto flat = pairs.getDefiningOp<tensor::CollapseShapeOp>())
    pairs = flat.getSrc();
  ArrayRef<int64_t> from = shapeOf(pairs), shape = shapeOf(reshape->getResult(0));
  linalg::GenericOp join = elementwiseProducer(pairs);
  if (!join || !isRearrangement(join) || from.size() < 2 || from.back() != 2 ||
      shape.size() + 1 != from.size() || shape.drop_back() != from.drop_back(2))
    return;
  GenericFuser fuser(
      reshape, shape, [&](linalg::GenericOp op, auto &) { return isRearrangement(op); },
      /*throughExtracts=*/true);
  GenericFuser::Position at = fuser.lane;
  at.back() = arith::ShRUIOp::create(fuser.b, fuser.lane.back(), fuser.b.index(1));
  at.push_back(fuser.b.both(fuser.lane.back(), fuser.b.index(1)));
  Value element = fuser.elementOf(pairs, at);
  Emitter b(reshape);
  fuser.addOutput(emptyTensor(b, shape, element.getType()));
  reshape->replaceAllUsesWith(fuser.finish(element));
}

/// Index arithmetic is recomputed wherever it is used, so a reshape must not hide it.
static void reshapeByIndex(Operation *reshape) {
  Value source = reshape->getOperand(0);
  if (!isComputedFromIndices(source))
    return interleaveByIndex(reshape);
  Emitter b(reshape);
  ArrayRef<int64_t> shape = shapeOf(reshape->getResult(0));
  reshape->replaceAllUsesWith(mapLanes(b, shape, {}, [&](ValueRange) {
    Value flat = laneNumber(b, shape);
    SmallVector<Value> at;
    for (int64_t stride : computeStrides(shapeOf(source))) {
      at.push_back(b.createOrFold<arith::DivUIOp>(flat, b.index(stride)));
      flat = b.createOrFold<arith::RemUIOp>(flat, b.index(stride));
    }
    return SmallVector<Value>{tensor::ExtractOp::create(b, source, at)};
  }));
}

static void absorbViews(linalg::GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto producer = input->get().getDefiningOp<linalg::GenericOp>();
    if (!producer || !isView(producer))
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineMap &map = maps[input->getOperandNumber()];
    map = producer.getIndexingMapsArray().front().compose(map);
    // The operands are all that tells a generic's extents.
    if (getUnusedDimsBitVector(maps).any())
      continue;
    setIndexingMap(op, *input, map);
    input->set(producer.getOperand(0));
  }
}

/// The order of loops that makes the load or store in `op` contiguous, if its own does not.
static std::optional<SmallVector<int64_t>> contiguousOrder(linalg::GenericOp op, Value address,
                                                           Type element) {
  StrideAnalysis strides;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  auto isContiguous = [&](unsigned axis) {
    return extents[axis] >= kShortestVector &&
           strides.along(address, axis).stride == elementBytes(element);
  };
  unsigned innermost = innermostAxis(extents);
  if (isContiguous(innermost) || strides.along(address, innermost).isFlat())
    return std::nullopt;
  for (unsigned axis = 0; axis < innermost; ++axis)
    if (isContiguous(axis))
      return swapping(extents.size(), axis, innermost);
  return std::nullopt;
}

/// The order of loops in which all inputs of `op` lie, if they agree on one other than its own.
static std::optional<SmallVector<int64_t>> orderOfInputs(linalg::GenericOp op) {
  AffineMap common;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!map.isPermutation() || isComputedFromIndices(input->get()))
      continue;
    if (map.isIdentity() || (common && common != map))
      return std::nullopt;
    common = map;
  }
  if (!common)
    return std::nullopt;
  return llvm::map_to_vector(llvm::seq(common.getNumResults()),
                             [&](unsigned axis) -> int64_t { return common.getDimPosition(axis); });
}

/// A reduction takes the order of its inputs, if that leaves its totals in theirs.
static std::optional<SmallVector<int64_t>> orderOfReduction(linalg::GenericOp op) {
  std::optional<SmallVector<int64_t>> order = orderOfInputs(op);
  if (!order)
    return std::nullopt;
  SmallVector<int64_t> kept = *order;
  llvm::erase(kept, reductionAxis(op));
  return llvm::is_sorted(kept) ? order : std::nullopt;
}

static std::optional<SmallVector<int64_t>> betterOrder(linalg::GenericOp op) {
  if (op.getNumLoops() < 2)
    return std::nullopt;
  if (auto combine = firstInBody<tw::CombineOp>(op))
    return combine.getNumResults() == op.getNumResults() ? orderOfReduction(op) : std::nullopt;
  if (auto write = firstInBody<tw::WriteOp>(op); write && op.getNumResults() == 0)
    return contiguousOrder(op, write.getAddress(), write.getValue().getType());
  if (!isElementwise(op) || isView(op))
    return std::nullopt;
  if (auto read = firstInBody<tw::ReadOp>(op))
    return contiguousOrder(op, read.getAddress(), read.getType());
  return orderOfInputs(op);
}

/// The order that the loads of `loop` want for its blocks of `shape`, if they agree on one other
/// than its own, and the loop does nothing but compute lane by lane.
static std::optional<SmallVector<int64_t>> orderOfLoads(scf::ForOp loop, ArrayRef<int64_t> shape) {
  std::optional<SmallVector<int64_t>> common;
  for (Operation &inner : loop.getBody()->without_terminator()) {
    auto op = dyn_cast<linalg::GenericOp>(inner);
    if (inner.getNumRegions() != 0 && !(op && isElementwise(op)))
      return std::nullopt;
    if (!op || !firstInBody<tw::ReadOp>(op) || shapeOf(op.getResult(0)) != shape)
      continue;
    std::optional<SmallVector<int64_t>> order = betterOrder(op);
    if (!order || (common && common != order))
      return std::nullopt;
    common = order;
  }
  return common;
}

/// Carries blocks in the order of the loads that they accumulate, so that they are transposed once
/// after the loop, and not the loads in every trip.
static void reorderCarriedBlocks(scf::ForOp loop) {
  Emitter b(loop);
  for (BlockArgument state : loop.getRegionIterArgs()) {
    std::optional<SmallVector<int64_t>> order =
        shapeOf(state).size() >= 2 ? orderOfLoads(loop, shapeOf(state)) : std::nullopt;
    if (!order)
      continue;
    // Two axes change places, so one view serves both ways.
    auto transpose = [&](Value block) {
      return viewOf(b, block, AffineMap::getPermutationMap(*order, b.getContext()),
                    applyPermutation(shapeOf(block), *order));
    };
    for (OpOperand *entering : {loop.getTiedLoopInit(state), loop.getTiedLoopYieldedValue(state)}) {
      b.setInsertionPoint(entering->getOwner());
      entering->set(transpose(entering->get()));
    }
    auto transposeBack = [&](Value leaving) {
      leaving.setType(loop.getTiedLoopInit(state)->get().getType());
      b.setInsertionPointAfterValue(leaving);
      Value restored = transpose(leaving);
      leaving.replaceAllUsesExcept(restored, restored.getDefiningOp());
    };
    transposeBack(state);
    transposeBack(loop.getTiedLoopResult(state));
  }
}

/// Transposes the inputs whose data `op` would otherwise read across their rows.
static void transposeCrossedInputs(linalg::GenericOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.size() < 2 || !isVectorizable(op))
    return;
  AffineExpr loop = getAffineDimExpr(innermostAxis(extents), op.getContext());
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value source = input->get();
    ArrayRef<int64_t> shape = shapeOf(source);
    AffineMap map = op.getMatchingIndexingMap(input);
    std::optional<unsigned> read = map.getResultPosition(loop);
    if (!read || *read == innermostAxis(shape) || !op.payloadUsesValueFromOperand(input) ||
        std::min(shape[*read], shape[innermostAxis(shape)]) < kShortestVector ||
        !StrideAnalysis().along(source, *read).isOpaque() || isComputedFromIndices(source))
      continue;
    Emitter b(op);
    SmallVector<int64_t> order = swapping(shape.size(), *read, innermostAxis(shape));
    input->set(transposeOf(b, source, order));
    setIndexingMap(op, *input, AffineMap::getPermutationMap(order, op.getContext()).compose(map));
  }
}

void orderLoops(func::FuncOp kernel) {
  kernel.walk(reorderCarriedBlocks);
  kernel.walk([](Operation *op) {
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      return reshapeByIndex(op);
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic)
      return;
    absorbViews(generic);
    if (auto order = betterOrder(generic))
      interchange(generic, *order);
  });
  eraseUnusedOperations(kernel);

  kernel.walk([](linalg::GenericOp op) {
    transposeCrossedInputs(op);
    if (isView(op) && op.getIndexingMapsArray().front().isIdentity())
      op.getResult(0).replaceAllUsesWith(op.getOperand(0));
  });
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
