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

/// Every integer up to this is a bf16.
static constexpr int64_t kLargestExactInteger = 256;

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
    if (!isa<arith::SIToFPOp, arith::UIToFPOp>(op) ||
        !getElementTypeOrSelf(op->getResult(0)).isBF16() ||
        elementBits(op->getOperand(0).getType()) > 64)
      return false;
    return isa<arith::SIToFPOp>(op)
               ? ranges.isWithin(op->getOperand(0), -kLargestExactInteger, kLargestExactInteger)
               : ranges.of(op->getOperand(0)).umax().ule(kLargestExactInteger);
  });
  for (Operation *op : exact) {
    Emitter b(op);
    Type type = op->getResult(0).getType(), words = withElement(type, b.getI32Type());
    Value wide = b.clone(*op)->getResult(0);
    wide.setType(withElement(type, b.getF32Type()));
    // The flags let LLVM cancel this against a later extension.
    Value upper =
        arith::ShRUIOp::create(b, b.bitcast(wide, words), b.integer(words, 16), /*isExact=*/true);
    auto code = arith::TruncIOp::create(b, withElement(type, b.getI16Type()), upper);
    code.setOverflowFlags(arith::IntegerOverflowFlags::nuw);
    replaceOperation(op, b.bitcast(code, type));
  }
}

} // namespace tilewright
