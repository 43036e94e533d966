#include "CPU/Math/Integers.h"

#include "Dialect/Programs.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright {
namespace {

/// The scalar that all lanes hold, if `x` is a broadcast, and otherwise `x`. Arithmetic on the
/// scalar is cheap, and can be hoisted out of a loop.
Value uniformSource(Value x) {
  auto broadcast = x.getDefiningOp<vector::BroadcastOp>();
  return broadcast && !isa<VectorType>(broadcast.getSourceType()) ? broadcast.getSource() : x;
}

/// `x`, a scalar or not, in the shape of `model`.
Lanes spread(Lanes x, Lanes model) {
  MathEmitter &b = x.emitter();
  return {b, b.createOrFold<vector::BroadcastOp>(model.typeWith(x.element()), Value(x))};
}

/// The quotient of integers of at most 32 bits, through floats that have digits to spare. A
/// quotient that is not whole lies at least 1/divisor from the next integer, which is far more than
/// the rounding error, so truncating it is exact. `divisor` may be a scalar, and is not zero.
Lanes quotientThroughFloat(Lanes dividend, Lanes divisor, bool isSigned) {
  MathEmitter &b = dividend.emitter();
  bool isShort = dividend.width() <= 16;
  Type real = isShort ? Type(b.getF32Type()) : b.getF64Type();
  auto toReal = [&](Lanes x) {
    return isSigned ? x.cast<arith::SIToFPOp>(real) : x.cast<arith::UIToFPOp>(real);
  };
  Lanes quotient = toReal(dividend);
  if (isa<VectorType>(divisor.type())) {
    quotient = quotient / toReal(divisor);
  } else {
    // The reciprocal errs upward, so that a whole quotient does not come out just short.
    Lanes reciprocal = (1 + (isShort ? 0x1p-20 : 0x1p-48)) / toReal(divisor);
    quotient = quotient * spread(reciprocal, dividend);
  }
  if (!isSigned && !isShort)
    return quotient.cast<arith::FPToUIOp>(b.getI32Type());
  // INT_MIN / -1 is out of range, which to LLVM is poison and to the processor is INT_MIN.
  Lanes whole = quotient.cast<arith::FPToSIOp>(b.getI32Type()).apply<LLVM::FreezeOp>();
  return whole.resize(dividend.width());
}

Lanes divideNarrow(Lanes dividend, Lanes divisor, DivisionKind division) {
  Lanes quotient = quotientThroughFloat(dividend, divisor, division.isSigned);
  return division.wantsRemainder ? dividend - quotient * spread(divisor, dividend) : quotient;
}

/// Lane by lane, with the processor's own instruction.
Lanes divideWide(Lanes dividend, Lanes divisor, DivisionKind division) {
  if (!division.isSigned)
    return division.wantsRemainder ? dividend.apply<arith::RemUIOp>(divisor)
                                   : dividend.apply<arith::DivUIOp>(divisor);
  Lanes negates = divisor == -1;
  Lanes safe = select(negates, 1, divisor);
  return division.wantsRemainder ? dividend.apply<arith::RemSIOp>(safe)
                                 : select(negates, -dividend, dividend / safe);
}

/// Multiplies by a reciprocal that is computed beside the divisor. With `m = (2^64 - 1) / d`,
/// `(n + 1) * m / 2^64` falls short of `(n + 1) / d`, but by less than `1 / d`. So it rounds down
/// to the quotient of `n`.
Lanes divideScalar(Lanes dividend, Lanes divisor, DivisionKind division) {
  MathEmitter &b = dividend.emitter();
  auto magnitude = [&](Lanes x) {
    return (division.isSigned ? select(x < 0, -x, x) : x).resize(64);
  };
  OpBuilder::InsertPoint here = b.saveInsertionPoint();
  b.setInsertionPointAfterValue(divisor);
  divisor = select(divisor == 0, 1, divisor);
  Lanes reciprocal = Lanes(b, b.i64(-1)).apply<arith::DivUIOp>(magnitude(divisor));
  b.restoreInsertionPoint(here);

  Lanes quotient = multiplyHigh(magnitude(dividend) + 1, reciprocal, /*isSigned=*/false).resize(32);
  if (division.isSigned)
    quotient = select((dividend ^ divisor) < 0, -quotient, quotient);
  return division.wantsRemainder ? dividend - quotient * divisor : quotient;
}

} // namespace

bool shouldExpandDivision(Operation *division) {
  Value divisor = division->getOperand(1);
  if (matchPattern(uniformSource(divisor), m_Constant()))
    return false;
  if (auto type = dyn_cast<VectorType>(divisor.getType()))
    return type.getElementType().isInteger() && type.getElementTypeBitWidth() > 1;
  auto loop = division->getParentOfType<LoopLikeOpInterface>();
  Operation *scope = divisor.getParentBlock()->getParentOp();
  return divisor.getType().isInteger(32) && loop && !isProgramLoop(loop) &&
         (isProgramLoop(scope) || isa<FunctionOpInterface>(scope));
}

Lanes divide(Lanes dividend, Lanes divisor, DivisionKind division) {
  if (!isa<VectorType>(dividend.type()))
    return divideScalar(dividend, divisor, division);
  divisor = {divisor.emitter(), uniformSource(divisor)};
  divisor = select(divisor == 0, 1, divisor);
  if (dividend.width() <= 32)
    return divideNarrow(dividend, divisor, division);

  // 64-bit numbers are nearly always small indices.
  Lanes divisors = spread(divisor, dividend);
  return ifAny(((dividend | divisors) >> 31) != 0,
               [&] { return divideWide(dividend, divisors, division); },
               [&] {
                 return divideNarrow(dividend.resize(32), divisor.resize(32),
                                     {.isSigned = true, .wantsRemainder = division.wantsRemainder})
                     .resize(dividend.width());
               });
}

Lanes multiplyHigh(Lanes a, Lanes b, bool isSigned) {
  unsigned width = a.width();
  auto type = dyn_cast<VectorType>(a.type());
  if (isSigned || width != 32 || !type || type.getNumElements() % 2 != 0)
    return ((a.resize(2 * width, isSigned) * b.resize(2 * width, isSigned)) >> width).resize(width);

  // The even lanes are multiplied in place. Widened products would let LLVM spread the arithmetic
  // around them over twice the registers.
  MathEmitter &emitter = a.emitter();
  int64_t count = type.getNumElements();
  auto reinterpret = [&](Lanes x, VectorType to) {
    return Lanes(emitter, vector::BitCastOp::create(emitter, to, x));
  };
  auto pairs = VectorType::get({count / 2}, emitter.getI64Type());
  Lanes x = reinterpret(a, pairs);
  Lanes y = reinterpret(b, pairs);
  Lanes even = reinterpret((x & 0xffffffff) * (y & 0xffffffff), type);
  Lanes odd = reinterpret((x >> 32) * (y >> 32), type);
  SmallVector<int64_t> highHalves;
  for (int64_t lane = 1; lane < count; lane += 2)
    highHalves.append({lane, count + lane});
  return {emitter, vector::ShuffleOp::create(emitter, even, odd, highHalves)};
}

} // namespace tilewright
