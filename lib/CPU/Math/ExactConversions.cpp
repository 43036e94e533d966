#include "Analysis/Interval.h"
#include "Analysis/Origins.h"
#include "CPU/Math/Conversions.h"
#include "CPU/Math/ExpandMath.h"
#include "CPU/Math/ScaledIntegers.h"
#include "CPU/Math/Widening.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TW/Attributes.h"
#include "Transforms/Utils.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {

/// Whether the f32 `value` is computed from bf16, integers and numbers by steps that pass NaNs on.
static bool hasShortNans(Value value) {
  auto isFollowed = [](Operation *op) {
    return passesNansOn(op) || isa<tt::BroadcastOp, tt::ExpandDimsOp, tt::SplatOp, tt::TransOp>(op);
  };
  return llvm::all_of(originsOf(value, operandsIf(isFollowed)), [](Value origin) {
    Operation *op = origin.getDefiningOp();
    APFloat number(0.0);
    if (isa_and_nonnull<arith::ExtFOp>(op))
      return getElementTypeOrSelf(op->getOperand(0)).isBF16();
    return isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp>(op) ||
           (matchPattern(origin, m_ConstantFloat(&number)) && !number.isNaN());
  });
}

/// A bound on the magnitude of `value`, if it is a whole number that no step has rounded.
static std::optional<uint64_t> boundOfWhole(Value value, IntervalAnalysis &ranges, int depth = 0) {
  constexpr int kDeepest = 8;
  Operation *op = value.getDefiningOp();
  if (!op || depth > kDeepest)
    return std::nullopt;
  auto boundOf = [&](unsigned operand) {
    return boundOfWhole(op->getOperand(operand), ranges, depth + 1);
  };
  std::optional<uint64_t> bound;
  if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)) && number.isInteger()) {
    bound = static_cast<uint64_t>(std::min(std::abs(number.convertToDouble()), 0x1p62));
  } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
    ConstantIntRanges range = ranges.of(op->getOperand(0));
    bound = isa<arith::UIToFPOp>(op)
                ? range.umax().getLimitedValue()
                : llvm::APIntOps::umax(range.smin().abs(), range.smax().abs()).getLimitedValue();
  } else if (isa<arith::ExtFOp, arith::TruncFOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::SplatOp>(
                 op)) {
    bound = boundOf(0);
  } else if (isa<arith::AddFOp, arith::SubFOp>(op)) {
    if (std::optional<uint64_t> left = boundOf(0), right = left ? boundOf(1) : left; right)
      bound = *left + *right;
  }
  unsigned digits = cast<FloatType>(getElementTypeOrSelf(value)).getFPMantissaWidth();
  return bound <= uint64_t{1} << std::min(digits, 24U) ? bound : std::nullopt;
}

void simplifyExactConversions(ModuleOp module) {
  module.walk([](arith::TruncFOp op) {
    if (getElementTypeOrSelf(op.getIn()).isF32() && getElementTypeOrSelf(op).isBF16() &&
        hasShortNans(op.getIn()))
      op->setAttr(tw::kShortNans, UnitAttr::get(op.getContext()));
  });

  // Only floats are replaced, so the ranges of integers stay valid.
  IntervalAnalysis ranges;
  for (tt::DotOp dot : findOperations<tt::DotOp>(module))
    for (OpOperand &operand : dot->getOpOperands().take_front(2))
      simplifyScaledInteger(operand.get(), [&](Value code) {
        return boundOfWhole(code, ranges).value_or(UINT64_MAX) <= 256;
      });
  auto isExact = [&](Operation *op) {
    return isa<arith::SIToFPOp, arith::UIToFPOp, arith::AddFOp, arith::SubFOp>(op) &&
           elementBits(op->getResult(0).getType()) == 16 && boundOfWhole(op->getResult(0), ranges);
  };
  for (Operation *op : findOperations(module, isExact)) {
    Emitter b(op);
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value x) { return widenToF32(b, x); });
    replaceByExactNarrowing(b, op, cloneInF32(b, op, operands));
  }
}

} // namespace tilewright
