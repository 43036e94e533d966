#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"
#include "ToLinalg/Portable/Steps.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

bool isIndexArithmetic(linalg::GenericOp producer) {
  return producer && getElementTypeOrSelf(producer.getResult(0)).isIntOrIndex() &&
         isMemoryEffectFree(producer);
}

/// Builds the body of one generic out of the bodies of several.
class Inliner {
public:
  Inliner(Emitter &b, Block &body) : b(b), body(body) {}

  /// Copies the body of `generic`, whose loops are at `position`, and gives what it yields. Its
  /// input `kept` is read as it is.
  SmallVector<Value> copyBody(linalg::GenericOp generic, AffineMap position, Value kept = {}) {
    IRMapping mapping;
    for (OpOperand *input : generic.getDpsInputOperands()) {
      BlockArgument argument = generic.getMatchingBlockArgument(input);
      AffineMap map = generic.getMatchingIndexingMap(input).compose(position);
      if (!argument.use_empty())
        mapping.map(argument,
                    argument == kept ? read(input->get(), map) : element(input->get(), map));
    }
    for (Operation &op : generic.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(op))
        mapping.map(index.getResult(), coordinate(position.getResult(index.getDim())));
      else
        b.clone(op, mapping);
    }
    return llvm::map_to_vector(generic.getBody()->getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  SmallVector<LaneOperand> inputs;

private:
  Value coordinate(AffineExpr position) {
    if (auto loop = dyn_cast<AffineDimExpr>(position))
      return linalg::IndexOp::create(b, loop.getPosition());
    return b.index(cast<AffineConstantExpr>(position).getValue());
  }

  Value read(Value tensor, AffineMap position) {
    inputs.emplace_back(tensor, position);
    return body.addArgument(getElementTypeOrSelf(tensor), tensor.getLoc());
  }

  Value element(Value tensor, AffineMap position) {
    if (Value known = elements.lookup({tensor, position}))
      return known;
    linalg::GenericOp producer = elementwiseProducer(tensor);
    Value value =
        isIndexArithmetic(producer) ? copyBody(producer, position)[0] : read(tensor, position);
    return elements[{tensor, position}] = value;
  }

  Emitter &b;
  Block &body;
  DenseMap<std::pair<Value, AffineMap>, Value> elements;
};

} // namespace

linalg::GenericOp inlineIndexArithmetic(linalg::GenericOp access) {
  Emitter b(access);
  SmallVector<int64_t> shape = access.getStaticLoopRanges();
  // Nothing varies along an axis of one lane.
  SmallVector<AffineExpr> position;
  for (auto [axis, extent] : llvm::enumerate(shape))
    position.push_back(extent == 1 ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(axis));

  auto body = std::make_unique<Block>();
  Inliner inliner(b, *body);
  b.setInsertionPointToStart(body.get());
  linalg::YieldOp::create(
      b, inliner.copyBody(access, AffineMap::get(shape.size(), 0, position, b.getContext()),
                          LaneAccess::match(access)->data));
  for (BlockArgument output : access.getRegionOutputArgs())
    body->addArgument(output.getType(), output.getLoc());

  b.setInsertionPoint(access);
  linalg::GenericOp inlined = createGeneric(
      b, shape, inliner.inputs, SmallVector<LaneOperand>(access.getOutputs()), std::move(body));
  access->replaceAllUsesWith(inlined);
  access.erase();
  return inlined;
}

} // namespace tilewright
