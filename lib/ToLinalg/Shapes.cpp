#include "Dialect/TT/Ops.h"
#include "ToLinalg/Conversions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright {

using Predicate = Emitter::Predicate;

/// A tensor of `shape` whose lanes copy the element of `source` at `position`.
static Value rearrange(Emitter &b, Value source, ArrayRef<int64_t> shape,
                       ArrayRef<AffineExpr> position) {
  return viewOf(b, source, AffineMap::get(shape.size(), 0, position, b.getContext()), shape);
}

/// A tensor of `shape` whose lanes are computed from their position.
static Value tabulate(Emitter &b, ArrayRef<int64_t> shape,
                      function_ref<Value(SmallVector<Value>)> element) {
  return mapLanes(b, shape, {}, [&](ValueRange) {
    return SmallVector<Value>{element(laneIndices(b, shape.size()))};
  })[0];
}

/// Pairs the axes of `source` with those of `shape` in order, ignoring axes of one lane. This
/// covers new unit axes, and reshapes that do no more. Fails if the extents differ.
static std::optional<SmallVector<AffineExpr>> matchAxes(Emitter &b, ArrayRef<int64_t> source,
                                                        ArrayRef<int64_t> shape) {
  SmallVector<AffineExpr> position;
  unsigned axis = 0;
  for (int64_t extent : source) {
    while (extent != 1 && shape[axis] == 1)
      ++axis;
    if (extent != 1 && shape[axis] != extent)
      return std::nullopt;
    position.push_back(extent == 1 ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(axis++));
  }
  return position;
}

static Value reshape(Emitter &b, Value source, RankedTensorType type) {
  if (Value scalar = splatValue(source))
    return splatTensor(b, type.getShape(), scalar);
  if (auto position = matchAxes(b, shapeOf(source), type.getShape()))
    return rearrange(b, source, type.getShape(), *position);
  auto allAxes = [](size_t rank) {
    return ReassociationIndices(llvm::to_vector(llvm::seq<int64_t>(rank)));
  };
  if (size_t rank = shapeOf(source).size(); rank > 1)
    source = b.createOrFold<tensor::CollapseShapeOp>(source, ArrayRef{allAxes(rank)});
  if (type.getRank() > 1)
    source = b.createOrFold<tensor::ExpandShapeOp>(type, source, ArrayRef{allAxes(type.getRank())});
  return source;
}

static Value concatenate(Emitter &b, tt::CatOp op, ArrayRef<int64_t> shape) {
  return tabulate(b, shape, [&](SmallVector<Value> at) {
    Value half = b.index(shape[0] / 2);
    Value isLeft = b.compare(Predicate::ult, at[0], half);
    at[0] = arith::RemUIOp::create(b, at[0], half);
    Value left = tensor::ExtractOp::create(b, op.getLhs(), at);
    return b.select(isLeft, left, tensor::ExtractOp::create(b, op.getRhs(), at));
  });
}

static Value join(Emitter &b, tt::JoinOp op, ArrayRef<int64_t> shape) {
  AffineMap map = b.getMultiDimIdentityMap(shape.size()).getMajorSubMap(shape.size() - 1);
  return mapLanes(b, shape, {{op.getLhs(), map}, {op.getRhs(), map}}, [&](ValueRange in) {
    Value isLeft = b.compare(Predicate::eq, linalg::IndexOp::create(b, shape.size() - 1), 0);
    return SmallVector<Value>{b.select(isLeft, in[0], in[1])};
  })[0];
}

static SmallVector<Value> split(Emitter &b, tt::SplitOp op, ArrayRef<int64_t> shape) {
  return llvm::map_to_vector(llvm::seq(2), [&](int side) {
    return tabulate(b, shape, [&](SmallVector<Value> at) -> Value {
      at.push_back(b.index(side));
      return tensor::ExtractOp::create(b, op.getSrc(), at);
    });
  });
}

static Value gather(Emitter &b, tt::GatherOp op, ArrayRef<int64_t> shape) {
  return mapLanes(b, shape, {op.getIndices()}, [&](ValueRange in) {
    SmallVector<Value> at = laneIndices(b, shape.size());
    // Indices in masked-off lanes are arbitrary, and must not lead outside the block.
    Value extent = b.index(shapeOf(op.getSrc())[op.getAxis()]);
    // As on a GPU, a narrow index is unsigned. No block is long enough for a wider one to tell.
    Value index = b.resize(in[0], b.getIndexType(), elementBits(in[0].getType()) >= 32);
    at[op.getAxis()] = arith::RemUIOp::create(b, index, extent);
    return SmallVector<Value>{tensor::ExtractOp::create(b, op.getSrc(), at)};
  })[0];
}

Converted convertShapeChange(Emitter &b, Operation *op) {
  if (op->getNumResults() == 0)
    return std::nullopt;
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  Value source = op->getNumOperands() != 0 ? op->getOperand(0) : Value();

  if (auto range = dyn_cast<tt::MakeRangeOp>(op))
    return {{tabulate(b, shape, [&](SmallVector<Value> at) {
      return b.add(b.resize(at[0], b.getI32Type()), static_cast<int32_t>(range.getStart()));
    })}};
  if (isa<tt::SplatOp>(op))
    return {{splatTensor(b, shape, source)}};
  if (isa<tt::UnsplatOp>(op))
    return {{tensor::ExtractOp::create(b, source,
                                       SmallVector<Value>(shapeOf(source).size(), b.index(0)))}};
  if (isa<tt::ExpandDimsOp, tt::ReshapeOp>(op))
    return {{reshape(b, source, cast<RankedTensorType>(op->getResult(0).getType()))}};
  if (isa<tt::BroadcastOp>(op)) {
    SmallVector<AffineExpr> position;
    for (auto [axis, extent] : llvm::enumerate(shapeOf(source)))
      position.push_back(extent == 1 ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(axis));
    return {{rearrange(b, source, shape, position)}};
  }
  if (auto transpose = dyn_cast<tt::TransOp>(op)) {
    SmallVector<AffineExpr> position(shape.size());
    for (auto [axis, from] : llvm::enumerate(transpose.getOrder()))
      position[from] = b.getAffineDimExpr(axis);
    return {{rearrange(b, source, shape, position)}};
  }
  if (auto cat = dyn_cast<tt::CatOp>(op))
    return {{concatenate(b, cat, shape)}};
  if (auto joinOp = dyn_cast<tt::JoinOp>(op))
    return {{join(b, joinOp, shape)}};
  if (auto splitOp = dyn_cast<tt::SplitOp>(op))
    return split(b, splitOp, shape);
  if (auto gatherOp = dyn_cast<tt::GatherOp>(op))
    return {{gather(b, gatherOp, shape)}};
  return std::nullopt;
}

} // namespace tilewright
