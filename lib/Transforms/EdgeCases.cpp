#include "Transforms/EdgeCases.h"

#include "Analysis/ZeroSigns.h"
#include "Dialect/Emitter.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {

/// LLVM drops the test where it knows the amount's range, and where the instruction clamps too.
static Value clampedShift(Emitter &b, Operation *op) {
  Value amount = op->getOperand(1);
  unsigned bits = elementBits(amount.getType());
  if (APInt constant; matchPattern(amount, m_ConstantInt(&constant)) && constant.ult(bits))
    return {};
  Value most = b.integer(amount.getType(), bits - 1);
  // After a shift by the most, copies of the sign bit are all that is left.
  if (isa<arith::ShRSIOp>(op) ||
      (isa<arith::ShRUIOp>(op) && op->getOperand(0).getDefiningOp<arith::ExtUIOp>()))
    return arith::ShRSIOp::create(b, op->getOperand(0), arith::MinUIOp::create(b, amount, most));
  Value fits = b.compare(Emitter::Predicate::ule, amount, most);
  return b.select(fits, b.clone(*op)->getResult(0), b.zero(amount.getType()));
}

static Value orderedZeros(Emitter &b, arith::ArithFastMathInterface op) {
  using enum arith::CmpFPredicate;
  if (bitEnumContainsAll(op.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::nsz))
    return {};
  bool isMaximum = isa<arith::MaxNumFOp>(op);
  Value x = op->getOperand(0), y = op->getOperand(1);
  if (matchPattern(x, m_Constant()))
    std::swap(x, y);
  if (APFloat bound(0.0); matchPattern(y, m_ConstantFloat(&bound))) {
    if (!bound.isZero())
      return {};
    // As in a ReLU, the constant wins a tie, and this is one instruction.
    if (bound.isNegative() != isMaximum)
      return b.select(arith::CmpFOp::create(b, isMaximum ? OGT : OLT, x, y), x, y);
  }
  Value rival = b.select(arith::CmpFOp::create(b, UNO, y, y), x, y);
  Value winner = b.select(arith::CmpFOp::create(b, isMaximum ? OGT : OLT, x, rival), x, rival);
  // `x` has lost a tie. Equal numbers differ at most in their sign bits, so merge those.
  Type type = x.getType(), bits = b.getIntegerType(elementBits(type));
  if (auto shaped = dyn_cast<ShapedType>(type))
    bits = shaped.clone(bits);
  Value tied = b.select(arith::CmpFOp::create(b, OEQ, x, y), b.bitcast(x, bits),
                        b.integer(bits, isMaximum ? -1 : 0));
  winner = b.bitcast(winner, bits);
  return b.bitcast(isMaximum ? b.both(winner, tied) : b.either(winner, tied), type);
}

void defineEdgeCases(Operation *root) {
  root->walk([](Operation *op) {
    Emitter b(op);
    Value defined;
    if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
      defined = clampedShift(b, op);
    else if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
      defined = orderedZeros(b, cast<arith::ArithFastMathInterface>(op));
    if (!defined)
      return;
    replaceOperation(op, defined);
  });
}

void relaxUnseenZeroSigns(Operation *root) {
  llvm::SetVector<Value> seen = valuesWithVisibleZeroSign(root);
  root->walk([&](arith::ArithFastMathInterface op) {
    if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op) &&
        (!seen.contains(op->getResult(0)) || isNeverNegativeZero(op->getResult(0))))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(op.getContext(), arith::FastMathFlags::nsz));
  });
}

} // namespace tilewright
