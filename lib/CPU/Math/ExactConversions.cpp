#include "Analysis/Interval.h"
#include "Analysis/Origins.h"
#include "CPU/Math/Conversions.h"
#include "CPU/Math/ExpandMath.h"
#include "Dialect/Emitter.h"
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

void simplifyExactConversions(ModuleOp module) {
  module.walk([](arith::TruncFOp op) {
    if (getElementTypeOrSelf(op.getIn()).isF32() && getElementTypeOrSelf(op).isBF16() &&
        hasShortNans(op.getIn()))
      op->setAttr(tw::kShortNans, UnitAttr::get(op.getContext()));
  });

  IntervalAnalysis ranges;
  SmallVector<Operation *> exact = findOperations(module, [&](Operation *op) {
    if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op) || elementBits(op->getOperand(0).getType()) > 64)
      return false;
    auto to = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
    if (to.getWidth() != 16)
      return false;
    int64_t largest = int64_t{1} << to.getFPMantissaWidth();
    return isa<arith::SIToFPOp>(op) ? ranges.isWithin(op->getOperand(0), -largest, largest)
                                    : ranges.of(op->getOperand(0)).umax().ule(largest);
  });
  for (Operation *op : exact) {
    Emitter b(op);
    Type type = op->getResult(0).getType();
    Value wide = b.clone(*op)->getResult(0);
    wide.setType(withElement(type, b.getF32Type()));
    auto narrow = arith::TruncFOp::create(b, type, wide);
    narrow->setAttr(tw::kExact, b.getUnitAttr());
    replaceOperation(op, narrow.getResult());
  }
}

} // namespace tilewright
