#include "CPU/Math/Widening.h"

#include "CPU/Math/Conversions.h"
#include "Dialect/TW/Attributes.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

Value widenToF32(Emitter &b, Value value) {
  if (!isNarrowFloat(value.getType()))
    return value;
  return b.createOrFold<arith::ExtFOp>(withElement(value.getType(), b.getF32Type()), value);
}

Value cloneInF32(Emitter &b, Operation *op, ValueRange operands) {
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(withElement(result.getType(), b.getF32Type()));
  return result;
}

void replaceByExactNarrowing(Emitter &b, Operation *op, Value wide) {
  auto narrow = arith::TruncFOp::create(b, op->getResult(0).getType(), wide);
  narrow->setAttr(tw::kExact, b.getUnitAttr());
  replaceOperation(op, narrow.getResult());
}

} // namespace tilewright
