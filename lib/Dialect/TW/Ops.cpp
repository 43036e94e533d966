#include "Dialect/TW/Ops.h"

#include "Dialect/TW/PipeOps.h"

#include "Dialect/TW/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/TW/Ops.cpp.inc"

using namespace mlir;

namespace tilewright::tw {

void TWDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/TW/Ops.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/TW/PipeOps.cpp.inc"
      >();
}

LogicalResult CombineOp::verify() {
  TypeRange types = getResultTypes();
  if (getAccumulators().getTypes() != types || getValues().getTypes() != types)
    return emitOpError("needs accumulators, values and results of the same types");
  if (getBody()->getArgumentTypes() != getOperands().drop_front().getTypes())
    return emitOpError("needs one region argument for each accumulator and value");
  auto yield = getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValues().getTypes() != types)
    return emitOpError("needs a region that yields its result types");
  return success();
}

} // namespace tilewright::tw
