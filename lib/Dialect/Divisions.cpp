#include "Dialect/Divisions.h"

#include "Dialect/Emitter.h"

using namespace mlir;

namespace tilewright {

bool isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
}

Operation *quotientOfMultiple(Value value) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  for (unsigned side = 0; product && side < 2; ++side)
    if (Operation *quotient = product->getOperand(side).getDefiningOp();
        isa_and_present<arith::DivSIOp, arith::DivUIOp>(quotient) &&
        quotient->getOperand(1) == product->getOperand(1 - side))
      return quotient;
  return nullptr;
}

Operation *quotientOfRemainder(Value value) {
  auto difference = value.getDefiningOp<arith::SubIOp>();
  Operation *quotient = difference ? quotientOfMultiple(difference.getRhs()) : nullptr;
  return quotient && quotient->getOperand(0) == difference.getLhs() ? quotient : nullptr;
}

void guardDivisor(Operation *division) {
  using enum arith::CmpIPredicate;
  Emitter b(division);
  Value dividend = division->getOperand(0), divisor = division->getOperand(1);
  Value isUndefined = b.compare(eq, divisor, 0);
  if (isa<arith::DivSIOp, arith::RemSIOp>(division)) {
    int64_t lowest = llvm::minIntN(elementBits(divisor.getType()));
    Value isLowest = b.compare(eq, dividend, lowest);
    isUndefined = b.either(isUndefined, b.both(isLowest, b.compare(eq, divisor, -1)));
  }
  division->setOperand(1, b.select(isUndefined, b.integer(divisor.getType(), 1), divisor));
}

} // namespace tilewright
