#include "Dialect/Divisions.h"

#include "Dialect/Emitter.h"

using namespace mlir;

namespace tilewright {

bool isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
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
