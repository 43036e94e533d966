#include "Analysis/Interval.h"
#include "CPU/Math/ExpandMath.h"
#include "Dialect/Emitter.h"
#include "Transforms/Utils.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {

/// Every integer up to this is a bf16.
static constexpr int64_t kLargestExactInteger = 256;

void simplifyExactConversions(ModuleOp module) {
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
    Value upper = arith::ShRUIOp::create(b, b.bitcast(wide, words), b.integer(words, 16));
    replaceOperation(op, b.bitcast(b.resize(upper, withElement(type, b.getI16Type())), type));
  }
}

} // namespace tilewright
