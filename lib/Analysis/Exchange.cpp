#include "Analysis/Exchange.h"

#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright {

/// The axis of two lanes along which `sum` is the xor of `x`, broadcast to the shape of `x` again.
static std::optional<unsigned> matchXorOfPairs(Value sum, Value x) {
  auto broadcast = sum.getDefiningOp<tt::BroadcastOp>();
  auto expand = broadcast ? broadcast.getSrc().getDefiningOp<tt::ExpandDimsOp>() : nullptr;
  auto reduce = expand ? expand.getSrc().getDefiningOp<tt::ReduceOp>() : nullptr;
  if (!reduce || reduce.getNumOperands() != 1 || reduce.getOperand(0) != x ||
      reduce.getAxis() != expand.getAxis() ||
      cast<ShapedType>(x.getType()).getDimSize(reduce.getAxis()) != 2)
    return std::nullopt;
  Block &body = reduce.getCombineOp().front();
  auto step = body.back().getOperand(0).getDefiningOp<arith::XOrIOp>();
  if (!step || !llvm::all_of(body.getArguments(),
                             [&](Value v) { return llvm::is_contained(step->getOperands(), v); }))
    return std::nullopt;
  return reduce.getAxis();
}

std::optional<Exchange> Exchange::match(Operation *op) {
  if (!isa<arith::XOrIOp>(op))
    return std::nullopt;
  for (unsigned side : {0, 1})
    if (auto axis = matchXorOfPairs(op->getOperand(1 - side), op->getOperand(side)))
      return Exchange{op->getOperand(side), *axis};
  return std::nullopt;
}

} // namespace tilewright
