#include "Dialect/Generics.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright {

Value valueAtLane(Emitter &b, Value value, ValueRange position, IRMapping &copies,
                  function_ref<bool(Value)> isAtHand) {
  if (copies.contains(value) || isAtHand(value))
    return copies.lookupOrDefault(value);
  if (auto element = dyn_cast<BlockArgument>(value)) {
    auto generic = cast<linalg::GenericOp>(element.getOwner()->getParentOp());
    OpOperand *input = generic.getMatchingOpOperand(element);
    SmallVector<Value> at = indicesAt(b, generic.getMatchingIndexingMap(input), position);
    copies.map(value, tensor::ExtractOp::create(b, input->get(), at));
    return copies.lookup(value);
  }
  Operation *source = value.getDefiningOp();
  if (auto index = dyn_cast<linalg::IndexOp>(source))
    return position[index.getDim()];
  for (Value operand : source->getOperands())
    copies.map(operand, valueAtLane(b, operand, position, copies, isAtHand));
  SmallVector<Value> folded;
  if (succeeded(b.tryFold(b.clone(*source, copies), folded)) && !folded.empty())
    copies.map(source->getResults(), folded);
  return copies.lookup(value);
}

ArrayRef<int64_t> shapeOf(Value value) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped ? shaped.getShape() : ArrayRef<int64_t>();
}

Value emptyTensor(Emitter &b, ArrayRef<int64_t> shape, Type element) {
  return tensor::EmptyOp::create(b, shape, element);
}

Value splatTensor(Emitter &b, ArrayRef<int64_t> shape, Value scalar) {
  return mapLanes(b, shape, {}, [&](ValueRange) { return SmallVector<Value>{scalar}; }).front();
}

Value viewOf(Emitter &b, Value source, AffineMap map, ArrayRef<int64_t> shape) {
  return mapLanes(b, shape, {{source, map}}, [](ValueRange in) { return llvm::to_vector(in); })[0];
}

SmallVector<int64_t> swapping(size_t rank, int64_t first, int64_t second) {
  auto order = llvm::to_vector(llvm::seq(static_cast<int64_t>(rank)));
  std::swap(order[first], order[second]);
  return order;
}

Value transposeOf(Emitter &b, Value source, ArrayRef<int64_t> order) {
  Value output =
      emptyTensor(b, applyPermutation(shapeOf(source), order), getElementTypeOrSelf(source));
  return linalg::TransposeOp::create(b, source, output, order)->getResult(0);
}

Value createMatmul(Emitter &b, ValueRange operands, Value accumulator) {
  if (shapeOf(accumulator).size() == 2)
    return linalg::MatmulOp::create(b, operands, accumulator).getResult(0);
  return linalg::BatchMatmulOp::create(b, operands, accumulator).getResult(0);
}

Value splatValue(Value tensor) {
  auto generic = tensor.getDefiningOp<linalg::GenericOp>();
  if (!generic)
    return {};
  Block *body = generic.getBody();
  Value yielded = body->getTerminator()->getOperand(cast<OpResult>(tensor).getResultNumber());
  return yielded.getParentBlock() == body ? Value() : yielded;
}

SmallVector<Value> laneIndices(Emitter &b, unsigned rank) {
  return llvm::map_to_vector(
      llvm::seq(rank), [&](unsigned axis) -> Value { return linalg::IndexOp::create(b, axis); });
}

Value laneNumber(Emitter &b, ArrayRef<int64_t> extents) {
  Value number = b.index(0);
  for (auto [index, extent] : llvm::zip(laneIndices(b, extents.size()), extents))
    number = b.add(b.mul(number, extent), index);
  return number;
}

SmallVector<Value> indicesAt(Emitter &b, AffineMap map, ValueRange position) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    return loop ? position[loop.getPosition()]
                : b.index(cast<AffineConstantExpr>(index).getValue());
  });
}

linalg::GenericOp createGeneric(Emitter &b, ArrayRef<int64_t> extents, ArrayRef<LaneOperand> inputs,
                                ArrayRef<LaneOperand> outputs, std::unique_ptr<Block> body) {
  AffineMap identity = b.getMultiDimIdentityMap(extents.size());
  SmallVector<Value> ins, outs;
  SmallVector<AffineMap> maps;
  SmallVector<utils::IteratorType> iterators(extents.size(), utils::IteratorType::parallel);
  for (const LaneOperand &input : inputs) {
    ins.push_back(input.value);
    maps.push_back(input.map ? input.map : identity);
  }
  for (const LaneOperand &output : outputs) {
    outs.push_back(output.value);
    maps.push_back(output.map ? output.map : identity);
    for (auto [loop, iterator] : llvm::enumerate(iterators))
      if (!maps.back().isFunctionOfDim(loop))
        iterator = utils::IteratorType::reduction;
  }
  if (maps.empty() || getUnusedDimsBitVector(maps).any()) {
    body->insertArgument(ins.size(), b.getI8Type(), b.getLoc());
    maps.insert(maps.begin() + ins.size(), identity);
    ins.push_back(emptyTensor(b, extents, b.getI8Type()));
  }
  auto generic =
      linalg::GenericOp::create(b, ValueRange(outs).getTypes(), ins, outs, maps, iterators);
  generic.getRegion().push_back(body.release());
  return generic;
}

SmallVector<Value> mapLanes(Emitter &b, ArrayRef<int64_t> shape, ArrayRef<LaneOperand> operands,
                            LaneBody body) {
  auto block = std::make_unique<Block>();
  SmallVector<LaneOperand> inputs;
  SmallVector<Value> elements;
  for (const LaneOperand &operand : operands) {
    auto type = dyn_cast<RankedTensorType>(operand.value.getType());
    Value element = type ? splatValue(operand.value) : operand.value;
    if (!element) {
      element = block->addArgument(type.getElementType(), b.getLoc());
      inputs.push_back(operand);
    }
    elements.push_back(element);
  }
  if (shape.empty() && inputs.empty())
    return body(elements);

  SmallVector<Value> results;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(block.get());
    results = body(elements);
    linalg::YieldOp::create(b, results);
  }
  SmallVector<LaneOperand> outputs;
  for (Value result : results) {
    block->addArgument(result.getType(), b.getLoc());
    outputs.emplace_back(emptyTensor(b, shape, result.getType()));
  }
  return createGeneric(b, shape, inputs, outputs, std::move(block)).getResults();
}

} // namespace tilewright
