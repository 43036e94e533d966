#include "Transforms/GenericFuser.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

GenericFuser::GenericFuser(Operation *root, ArrayRef<int64_t> extents, Filter isInlined,
                           bool throughExtracts)
    : b(root), root(root), extents(extents), isInlined(std::move(isInlined)),
      throughExtracts(throughExtracts) {
  b.setInsertionPointToStart(body.get());
  zero = b.index(0);
  for (auto [axis, extent] : llvm::enumerate(extents))
    lane.push_back(extent == 1 ? zero : linalg::IndexOp::create(b, axis));
}

Value GenericFuser::elementOf(Value tensor, const Position &at) {
  SmallVector<const void *> key{tensor.getAsOpaquePointer()};
  for (Value index : at)
    key.push_back(index.getAsOpaquePointer());
  if (auto found = elements.find(key); found != elements.end())
    return found->second;
  auto producer = tensor.getDefiningOp<linalg::GenericOp>();
  return elements[key] =
             producer && isInlined(producer, at) ? inlineBody(producer, at)[0] : read(tensor, at);
}

SmallVector<Value> GenericFuser::inlineBody(linalg::GenericOp op, const Position &at,
                                            IRMapping mapping) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(input);
    if (element.use_empty() || mapping.contains(element))
      continue;
    Position source;
    for (AffineExpr index : op.getMatchingIndexingMap(input).getResults())
      source.push_back(isa<AffineDimExpr>(index) ? at[cast<AffineDimExpr>(index).getPosition()]
                                                 : zero);
    mapping.map(element, elementOf(input->get(), source));
  }
  auto mapped = [&](ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value v) { return mapping.lookupOrDefault(v); });
  };
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      mapping.map(index.getResult(), at[index.getDim()]);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(inner); extract && throughExtracts)
      mapping.map(extract.getResult(),
                  elementOf(extract.getTensor(), mapped(extract.getIndices())));
    else
      b.clone(inner, mapping);
  }
  return mapped(op.getBody()->getTerminator()->getOperands());
}

// The tensor becomes an input if an indexing map can say where to read it.
Value GenericFuser::read(Value tensor, const Position &at) {
  SmallVector<AffineExpr> indices;
  for (auto [index, extent] : llvm::zip_equal(at, shapeOf(tensor))) {
    auto axis = index.getDefiningOp<linalg::IndexOp>();
    if (extent != 1 && (!axis || extents[axis.getDim()] != extent))
      return tensor::ExtractOp::create(b, tensor, at);
    indices.push_back(extent == 1 ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(axis.getDim()));
  }
  inputs.emplace_back(tensor, AffineMap::get(extents.size(), 0, indices, b.getContext()));
  return body->insertArgument(inputs.size() - 1, getElementTypeOrSelf(tensor), b.getLoc());
}

Value GenericFuser::addOutput(LaneOperand output) {
  outputs.push_back(output);
  return body->addArgument(getElementTypeOrSelf(output.value), b.getLoc());
}

linalg::GenericOp GenericFuser::finish(ValueRange yielded) {
  linalg::YieldOp::create(b, yielded);
  b.setInsertionPoint(root);
  return createGeneric(b, extents, inputs, outputs, std::move(body));
}

} // namespace tilewright
