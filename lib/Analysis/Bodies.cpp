#include "Analysis/Bodies.h"

#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

unsigned innermostAxis(ArrayRef<int64_t> shape) {
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(shape.size())))
    if (shape[axis] != 1)
      return axis;
  return shape.size() - 1;
}

unsigned reductionAxis(linalg::GenericOp op) {
  SmallVector<unsigned> axes;
  op.getReductionDims(axes);
  return axes.front();
}

bool isArithmetic(Operation &op) {
  return isa<arith::ConstantOp>(op) || OpTrait::hasElementwiseMappableTraits(&op);
}

bool isVectorizable(linalg::GenericOp op) {
  return llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
    if (auto combine = dyn_cast<tw::CombineOp>(inner))
      return llvm::all_of(combine.getBody()->without_terminator(), isArithmetic);
    return isArithmetic(inner) ||
           isa<linalg::IndexOp, memref::LoadOp, tensor::ExtractOp, tw::ReadOp, tw::WriteOp>(inner);
  });
}

bool isElementwise(linalg::GenericOp op) {
  return op.getNumResults() == 1 && op.getIndexingMapsArray().back().isIdentity() &&
         isVectorizable(op) && !firstInBody<tw::WriteOp>(op) && !firstInBody<tw::CombineOp>(op);
}

linalg::GenericOp elementwiseProducer(Value tensor) {
  auto producer = tensor.getDefiningOp<linalg::GenericOp>();
  return producer && isElementwise(producer) ? producer : linalg::GenericOp();
}

bool isView(linalg::GenericOp op) {
  Block *body = op.getBody();
  return op.getNumDpsInputs() == 1 && llvm::hasSingleElement(*body) && isElementwise(op) &&
         body->front().getOperand(0) == body->getArgument(0);
}

SmallVector<Value> sourceTensors(linalg::GenericOp op) {
  SmallVector<Value> sources;
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.payloadUsesValueFromOperand(input))
      sources.push_back(input->get());
  op.getBody()->walk([&](tensor::ExtractOp extract) { sources.push_back(extract.getTensor()); });
  return sources;
}

bool isComputedFromIndices(Value tensor) {
  llvm::SetVector<Value> cone;
  cone.insert(tensor);
  for (size_t next = 0; next < cone.size(); ++next) {
    linalg::GenericOp producer = elementwiseProducer(cone[next]);
    if (!producer || firstInBody<tw::ReadOp>(producer))
      return false;
    cone.insert_range(sourceTensors(producer));
  }
  return true;
}

bool isIndexArithmetic(linalg::GenericOp op, Value value) {
  auto isComputed = [&](Operation *source) {
    return source->getBlock() == op.getBody() && isArithmetic(*source);
  };
  return llvm::all_of(originsOf(value, operandsIf(isComputed)), [&](Value origin) {
    return origin.getParentBlock() != op.getBody() ||
           isa_and_nonnull<arith::ConstantOp, linalg::IndexOp>(origin.getDefiningOp());
  });
}

bool mayWriteMemory(Operation *op) {
  if (isa<tw::AssertOp>(op))
    return false;
  auto effects = getEffectsRecursively(op);
  return !effects || llvm::any_of(*effects, [](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Write>(effect.getEffect());
  });
}

SmallVector<Value> conjunctsOf(Value mask) {
  auto isConjunction = [](Operation *op) {
    return isa<arith::AndIOp>(op) && isa<linalg::GenericOp>(op->getParentOp());
  };
  SmallVector<Value> conjuncts = originsOf(mask, operandsIf(isConjunction));
  llvm::erase_if(conjuncts, [](Value conjunct) { return matchPattern(conjunct, m_One()); });
  return conjuncts;
}

unsigned laneCost(Operation *op) {
  if (isa<arith::ConstantOp, arith::BitcastOp, arith::IndexCastOp, linalg::IndexOp>(op) ||
      op->hasTrait<OpTrait::IsTerminator>())
    return 0;
  if (isa<math::AbsFOp, math::AbsIOp, math::FmaOp, math::FloorOp, math::CeilOp>(op))
    return 1;
  if (isa<arith::DivFOp, math::SqrtOp, tw::ConvertOp>(op))
    return 6;
  if (isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp, tw::MathOp>(op))
    return 16;
  if (isDivision(op))
    return 8;
  if (isa<arith::TruncFOp, arith::MulUIExtendedOp>(op))
    return 4;
  unsigned cost = op->getNumRegions() == 0 ? 1 : 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      cost += laneCost(&inner);
  return cost;
}

} // namespace tilewright
