#include "CPU/Fusion/Slice.h"

#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

/// The loop of its producer along which `part` is cut. Empty if it is whole.
static std::optional<unsigned> cutLoopOf(Slice::Part part) {
  if (part.second == Slice::kWhole)
    return std::nullopt;
  auto result = cast<OpResult>(part.first);
  return cast<linalg::LinalgOp>(result.getOwner())
      .getIndexingMapMatchingResult(result)
      .getDimPosition(part.second);
}

static Slice::Part partOf(OpOperand &operand, std::optional<unsigned> cutLoop) {
  std::optional<unsigned> axis;
  if (Operation *op = operand.getOwner(); cutLoop)
    axis = cast<linalg::LinalgOp>(op).getMatchingIndexingMap(&operand).getResultPosition(
        getAffineDimExpr(*cutLoop, op->getContext()));
  return {operand.get(), axis ? static_cast<int>(*axis) : Slice::kWhole};
}

static llvm::SetVector<Value> capturesOf(Operation *op) {
  llvm::SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return captures;
}

static bool onlyComputes(Operation &op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return isVectorizable(generic) && !firstInBody<tw::WriteOp>(generic);
  return isa<linalg::LinalgOp, tw::ReadOp>(op) ||
         (op.getNumRegions() == 0 && isMemoryEffectFree(&op));
}

bool Slice::isInLoop(Value value) const { return loop && !loop.isDefinedOutsideOfLoop(value); }

std::optional<unsigned> Slice::slotOf(Value value) const {
  if (loop && value.getDefiningOp() == loop)
    return cast<OpResult>(value).getResultNumber();
  if (loop && llvm::is_contained(loop.getRegionIterArgs(), value))
    return cast<BlockArgument>(value).getArgNumber() - 1;
  return std::nullopt;
}

bool Slice::isRecomputed(Part part) const {
  auto [value, axis] = part;
  Operation *op = value.getDefiningOp();
  if (!op || isa<tensor::EmptyOp>(op))
    return false;
  if (isInLoop(value))
    return true;
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && axis != kWhole && loop && llvm::is_contained(roots, part))
    return true;
  // Addresses and masks keep their strides only if they are computed from the lane's position.
  linalg::GenericOp producer = axis == kWhole ? nullptr : elementwiseProducer(value);
  return producer && !firstInBody<tw::ReadOp>(producer) &&
         (getElementTypeOrSelf(value).isInteger() || splatValue(value));
}

LogicalResult Slice::addSourcesOf(Part part) {
  auto [value, axis] = part;
  if (std::optional<unsigned> slot = slotOf(value)) {
    needed.insert({loop.getInitArgs()[*slot], axis});
    needed.insert({loop.getYieldedValues()[*slot], axis});
    return success(slots.try_emplace(*slot, axis).first->second == axis);
  }
  if (!isRecomputed(part))
    return success();
  Operation *op = value.getDefiningOp();
  if (axis != kWhole && !isa<linalg::GenericOp, linalg::MatmulOp>(op))
    return failure();
  std::optional<unsigned> cut = cutLoopOf(part);
  if (cut &&
      cast<linalg::LinalgOp>(op).getIteratorTypesArray()[*cut] != utils::IteratorType::parallel)
    return failure();
  for (OpOperand &operand : op->getOpOperands())
    needed.insert(partOf(operand, cut));
  for (Value captured : capturesOf(op))
    needed.insert({captured, kWhole});
  return success();
}

std::optional<Slice> Slice::of(ArrayRef<Part> roots, scf::ForOp loop) {
  if (loop && !llvm::all_of(*loop.getBody(), onlyComputes))
    return std::nullopt;
  Slice slice;
  slice.loop = loop;
  slice.roots.assign(roots);
  slice.needed.insert_range(roots);
  for (size_t next = 0; next < slice.needed.size(); ++next)
    if (failed(slice.addSourcesOf(slice.needed[next])))
      return std::nullopt;
  return slice;
}

class Slice::Builder {
public:
  Builder(const Slice &slice, Emitter &b, Value first, int64_t rows)
      : slice(slice), b(b), first(first), rows(rows) {}

  Value get(Part part) {
    if (Value known = made.lookup(part))
      return known;
    OpBuilder::InsertionGuard guard(b);
    if (isInBody && !slice.isInLoop(part.first))
      b.setInsertionPoint(loop);
    if (slice.slotOf(part.first))
      emitLoop();
    else if (slice.isRecomputed(part))
      recompute(part);
    else
      return made[part] = read(part);
    return made.lookup(part);
  }

  scf::ForOp loop;

private:
  SmallVector<int64_t> shapeFor(Part part) const {
    SmallVector<int64_t> shape(shapeOf(part.first));
    if (part.second != kWhole)
      shape[part.second] = rows;
    return shape;
  }

  Value read(Part part) {
    auto [tensor, axis] = part;
    SmallVector<int64_t> shape = shapeFor(part);
    if (tensor.getDefiningOp<tensor::EmptyOp>())
      return emptyTensor(b, shape, getElementTypeOrSelf(tensor));
    if (axis == kWhole)
      return tensor;
    auto extract = [&](SmallVector<Value> at) -> Value {
      at[axis] = b.add(at[axis], first);
      return tensor::ExtractOp::create(b, tensor, at);
    };
    // As a scalar, the index of a gathered row leaves its addresses regular.
    if (ShapedType::getNumElements(shape) == 1)
      return splatTensor(b, shape, extract(SmallVector<Value>(shape.size(), b.index(0))));
    return mapLanes(b, shape, {}, [&](ValueRange) {
      return SmallVector<Value>{extract(laneIndices(b, shape.size()))};
    })[0];
  }

  void recompute(Part part) {
    Operation *op = part.first.getDefiningOp();
    std::optional<unsigned> cut = cutLoopOf(part);
    auto operands = llvm::map_to_vector(op->getOpOperands(),
                                        [&](OpOperand &use) { return get(partOf(use, cut)); });
    IRMapping captures;
    for (Value captured : capturesOf(op))
      captures.map(captured, get({captured, kWhole}));
    Operation *copy = b.clone(*op, captures);
    copy->setOperands(operands);
    for (auto [result, own] : llvm::zip_equal(op->getResults(), copy->getResults())) {
      int axis = kWhole;
      if (cut) {
        OpOperand *output = cast<linalg::LinalgOp>(op).getDpsInitOperand(result.getResultNumber());
        axis = partOf(*output, cut).second;
        own.setType(operands[output->getOperandNumber()].getType());
      }
      made[{result, axis}] = own;
    }
    if (cut)
      copy->walk([&](linalg::IndexOp index) { offset(index, *cut); });
  }

  void offset(linalg::IndexOp index, unsigned cutLoop) {
    if (index.getDim() != cutLoop)
      return;
    Emitter inner(index);
    index.replaceAllUsesWith(inner.add(linalg::IndexOp::create(inner, cutLoop), first));
  }

  void emitLoop() {
    scf::ForOp old = slice.loop;
    SmallVector<Value> state;
    for (auto [slot, axis] : slice.slots)
      state.push_back(get({old.getInitArgs()[slot], axis}));
    loop = scf::ForOp::create(b, old.getLowerBound(), old.getUpperBound(), old.getStep(), state,
                              nullptr, old.getUnsignedCmp());
    made[{old.getInductionVar(), kWhole}] = loop.getInductionVar();
    for (auto [own, part] : llvm::enumerate(slice.slots)) {
      made[{old.getRegionIterArg(part.first), part.second}] = loop.getRegionIterArg(own);
      made[{old.getResult(part.first), part.second}] = loop.getResult(own);
    }
    b.setInsertionPointToStart(loop.getBody());
    isInBody = true;
    state.clear();
    for (auto [slot, axis] : slice.slots)
      state.push_back(get({old.getYieldedValues()[slot], axis}));
    isInBody = false;
    scf::YieldOp::create(b, state);
  }

  const Slice &slice;
  Emitter &b;
  Value first;
  int64_t rows;
  bool isInBody = false;
  DenseMap<Part, Value> made;
};

Slice::Emitted Slice::emit(Emitter &b, Value first, int64_t rows) const {
  Builder builder(*this, b, first, rows);
  auto values = llvm::map_to_vector(roots, [&](Part root) { return builder.get(root); });
  return {values, builder.loop};
}

} // namespace tilewright
