#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Attributes.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/Conversions.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {

static Value clamp(Emitter &b, tt::ClampFOp op, ValueRange in) {
  if (op.getPropagateNan() == tt::PropagateNan::ALL)
    return arith::MinimumFOp::create(b, arith::MaximumFOp::create(b, in[0], in[1]), in[2]);
  return arith::MinNumFOp::create(b, arith::MaxNumFOp::create(b, in[0], in[1]), in[2]);
}

/// One lane of a Triton operation that has a single result, of element type `type`.
static Value tritonLane(Emitter &b, Operation *op, Type type, ValueRange in) {
  if (auto clampOp = dyn_cast<tt::ClampFOp>(op))
    return clamp(b, clampOp, in);
  if (auto convert = dyn_cast<tt::FpToFpOp>(op))
    return tw::ConvertOp::create(b, type, in[0], convert.getRounding() == tt::RoundingMode::RTZ);
  if (auto call = dyn_cast<tt::ExternElementwiseOp>(op))
    return tw::MathOp::create(b, type, call.getSymbolAttr(), in);
  if (isa<tt::MulhiUIOp>(op))
    return arith::MulUIExtendedOp::create(b, in[0], in[1]).getHigh();
  if (isa<tt::PreciseDivFOp>(op))
    return arith::DivFOp::create(b, in[0], in[1]);
  if (isa<tt::PreciseSqrtOp>(op))
    return math::SqrtOp::create(b, in[0]);
  return b.bitcast(in[0], type);
}

/// A pack is `pack` neighbours in row-major order. Each lane runs the region on its whole pack, and
/// keeps the results at its own place.
static SmallVector<Value> packedLane(Emitter &b, tt::MapElementwiseOp op, ArrayRef<int64_t> shape) {
  int64_t pack = op.getPack();
  Value flat = laneNumber(b, shape);
  Value place = b.createOrFold<arith::RemUIOp>(flat, b.index(pack));

  SmallVector<Value> arguments(op.getNumOperands() * pack);
  for (int64_t member = 0; member < pack; ++member) {
    Value rest = b.add(b.sub(flat, place), member);
    SmallVector<Value> at(shape.size());
    for (auto [index, extent] : llvm::reverse(llvm::zip(at, shape))) {
      index = b.createOrFold<arith::RemUIOp>(rest, b.index(extent));
      rest = b.createOrFold<arith::DivUIOp>(rest, b.index(extent));
    }
    for (auto [number, source] : llvm::enumerate(op->getOperands()))
      arguments[number * pack + member] = tensor::ExtractOp::create(b, source, at);
  }
  SmallVector<Value> packs = cloneBlock(b, op.getScalarOp().front(), arguments);
  return llvm::map_to_vector(llvm::seq<int64_t>(op.getNumResults()), [&](int64_t result) {
    Value own = packs[result * pack];
    for (int64_t member = 1; member < pack; ++member)
      own = b.select(b.compare(Emitter::Predicate::eq, place, member),
                     packs[result * pack + member], own);
    return own;
  });
}

static SmallVector<Value> mapElements(Emitter &b, tt::MapElementwiseOp op) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  if (op.getPack() > 1)
    return mapLanes(b, shape, {}, [&](ValueRange) { return packedLane(b, op, shape); });
  return mapLanes(b, shape, SmallVector<LaneOperand>(op->getOperands()),
                  [&](ValueRange in) { return cloneBlock(b, op.getScalarOp().front(), in); });
}

static SmallVector<Value> upstreamLane(Emitter &b, Operation *op, ValueRange in) {
  Operation *lane = b.clone(*op);
  lane->setOperands(in);
  lane->setDiscardableAttrs(
      llvm::filter_to_vector(op->getDiscardableAttrs(), [](NamedAttribute hint) {
        return hint.getName() == tw::kShortNans || hint.getName() == tw::kExact;
      }));
  for (Value result : lane->getResults())
    result.setType(getElementTypeOrSelf(result));
  return lane->getResults();
}

Converted convertElementwise(Emitter &b, Operation *op) {
  if (op->getNumResults() == 0)
    return std::nullopt;
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  Type element = getElementTypeOrSelf(op->getResult(0));
  SmallVector<LaneOperand> operands(op->getOperands());

  // Poison stands for a value that nobody reads. Zero is as good, and cannot infect a branch.
  if (isa<ub::PoisonOp>(op) && element.isIntOrIndexOrFloat())
    return {{splatTensor(b, shape, b.zero(element))}};
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    return {
        {splatTensor(b, shape, arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>()))}};
  if (auto map = dyn_cast<tt::MapElementwiseOp>(op))
    return mapElements(b, map);
  if (isa<tt::BitcastOp, tt::ClampFOp, tt::ExternElementwiseOp, tt::FpToFpOp, tt::MulhiUIOp,
          tt::PreciseDivFOp, tt::PreciseSqrtOp>(op))
    return mapLanes(b, shape, operands, [&](ValueRange in) {
      return SmallVector<Value>{tritonLane(b, op, element, in)};
    });
  if (!shape.empty() && OpTrait::hasElementwiseMappableTraits(op))
    return mapLanes(b, shape, operands, [&](ValueRange in) { return upstreamLane(b, op, in); });
  return std::nullopt;
}

} // namespace tilewright
