// A dequantized weight is `code * scale`, rounded to bf16. On the bits, that rounding takes five
// instructions. But a sum of f32 rounds as well. The product `p` has at most 16 digits, so the last
// place of `65536 * p` is even, and is worth as much as that of `p` in bf16. Therefore
//
//     code * (65537 * scale) - code * (65536 * scale)
//
// is the rounded product. Only the first term is inexact, and many codes share both brackets.
//
// A zero comes out positive, which the sum of a dot does not mind.

#include "CPU/Math/ScaledIntegers.h"

#include "Analysis/Origins.h"
#include "CPU/Math/Widening.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A larger scale could overflow in the first term, so its products are not rounded.
constexpr double kLargestScale = 0x1p100;

/// A bf16 `source`, and the operations that spread it over a block, the last one first.
struct Scale {
  Value source;
  SmallVector<Operation *> spreads;

  static std::optional<Scale> of(Value value) {
    auto isFollowed = llvm::IsaPred<arith::ExtFOp, tt::BroadcastOp, tt::SplatOp, tt::ExpandDimsOp>;
    SmallVector<Value> chain = llvm::to_vector(coneOf(value, operandsIf(isFollowed)));
    Scale scale{chain.pop_back_val(), {}};
    for (Value step : chain)
      if (!step.getDefiningOp<arith::ExtFOp>())
        scale.spreads.push_back(step.getDefiningOp());
    bool isShared = llvm::any_of(scale.spreads, llvm::IsaPred<tt::BroadcastOp, tt::SplatOp>);
    return isShared && getElementTypeOrSelf(scale.source).isBF16() ? std::optional(scale)
                                                                   : std::nullopt;
  }

  /// Spreads the f32 `value` in the same way.
  Value spread(Emitter &b, Value value) const {
    for (Operation *op : llvm::reverse(spreads))
      value = cloneInF32(b, op, value);
    return value;
  }
};

Value emitRoundedProduct(Emitter &b, Value code, const Scale &scale) {
  Value factor = widenToF32(b, scale.source);
  auto number = [&](double value) -> Value {
    TypedAttr scalar = b.getF32FloatAttr(static_cast<float>(value));
    auto shape = dyn_cast<ShapedType>(factor.getType());
    return arith::ConstantOp::create(b, shape ? SplatElementsAttr::get(shape, scalar) : scalar);
  };
  Value fits = arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, math::AbsFOp::create(b, factor),
                                     number(kLargestScale));
  Value shifted = b.select(fits, arith::MulFOp::create(b, factor, number(65536)), number(0));
  Value sum = arith::AddFOp::create(b, shifted, factor);

  code = widenToF32(b, code);
  constexpr auto kMayFuse = arith::FastMathFlags::contract;
  Value first = arith::MulFOp::create(b, code, scale.spread(b, sum));
  Value second = arith::MulFOp::create(b, code, scale.spread(b, shifted), kMayFuse);
  return arith::SubFOp::create(b, first, second, kMayFuse);
}

} // namespace

void simplifyScaledInteger(Value operand, function_ref<bool(Value)> isSmallInteger) {
  while (operand.hasOneUse() && operand.getDefiningOp<tt::TransOp>())
    operand = operand.getDefiningOp()->getOperand(0);
  auto rounding = operand.getDefiningOp<arith::TruncFOp>();
  auto product = (rounding ? rounding.getIn() : operand).getDefiningOp<arith::MulFOp>();
  if (!product || !operand.hasOneUse() || !getElementTypeOrSelf(operand).isBF16() ||
      elementBits(product.getType()) > 32)
    return;
  for (unsigned side : {0, 1}) {
    std::optional<Scale> scale = Scale::of(product->getOperand(side));
    if (Value code = product->getOperand(1 - side); scale && isSmallInteger(code)) {
      Emitter b(product);
      return replaceByExactNarrowing(b, operand.getDefiningOp(),
                                     emitRoundedProduct(b, code, *scale));
    }
  }
}

} // namespace tilewright
