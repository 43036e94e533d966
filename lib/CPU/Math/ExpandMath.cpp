#include "CPU/Math/ExpandMath.h"

#include "CPU/Math/Conversions.h"
#include "CPU/Math/Functions.h"
#include "CPU/Math/Integers.h"
#include "Dialect/TW/Attributes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {
namespace {

/// What replaces an operation's result, if anything does.
using Expansion = std::optional<Lanes>;

/// Whether `op` computes with its operands' values, rather than moving their bits.
bool isArithmetic(Operation *op) {
  if (isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op))
    return false;
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<vector::ReductionOp, vector::FMAOp, tw::ConvertOp, tw::MathOp>(op);
}

LogicalResult check(Operation *op) {
  if (auto call = dyn_cast<tw::MathOp>(op))
    return checkLibdeviceCall(call);
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types)
    if (auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type)); real && !isConvertible(real))
      return emitError(op->getLoc()) << "the CPU has no arithmetic on " << real;
  return success();
}

/// IEEE 754's minimum and maximum. A compare and select gives its second operand on a tie or a
/// NaN, so combining the bits of both orders settles the sign of zero.
Lanes minimum(Lanes a, Lanes b) {
  return (atMost(a, b).bits() | atMost(b, a).bits()).as(a.element());
}

Lanes maximum(Lanes a, Lanes b) {
  MathEmitter &emitter = a.emitter();
  Lanes unordered(emitter, arith::CmpFOp::create(emitter, arith::CmpFPredicate::UNO, a, b));
  Lanes larger = atLeast(a, b).bits() & atLeast(b, a).bits();
  return (larger | unordered.resize(a.width(), /*isSigned=*/true)).as(a.element());
}

Expansion expandConversion(Operation *op, Lanes x) {
  Type to = getElementTypeOrSelf(op->getResult(0));
  return TypeSwitch<Operation *, Expansion>(op)
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) {
        // Cutting off is the quickest way to bf16.
        bool isCut = op->hasAttr(tw::kExact) && to.isBF16();
        return convertFloat(
            x, cast<FloatType>(to),
            {.towardZero = isCut, .hasShortNans = isCut || op->hasAttr(tw::kShortNans)});
      })
      .Case([&](tw::ConvertOp convert) {
        return convertFloat(
            x, cast<FloatType>(to),
            {.towardZero = convert.getTowardZero(), .saturate = to.getIntOrFloatBitWidth() == 8});
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>(
          [&](auto) { return integerToFloat(x, cast<FloatType>(to), isa<arith::SIToFPOp>(op)); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        return floatToInteger(x, to.getIntOrFloatBitWidth(), isa<arith::FPToSIOp>(op));
      })
      .Default(std::nullopt);
}

/// Expands `op` as if its operands were `x`, which hold no narrow floats.
Expansion expandWide(Operation *op, ArrayRef<Lanes> x) {
  return TypeSwitch<Operation *, Expansion>(op)
      .Case<math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op, math::SinOp, math::CosOp,
            math::TanhOp, math::ErfOp, math::RsqrtOp>([&](auto) {
        StringRef name = op->getName().stripDialect(), suffix = x[0].element().isF32() ? "f" : "";
        return expandLibdeviceCall(("__nv_" + name + suffix).str(), x);
      })
      .Case([&](arith::MinimumFOp) { return minimum(x[0], x[1]); })
      .Case([&](arith::MaximumFOp) { return maximum(x[0], x[1]); })
      .Case([&](tw::MathOp call) { return expandLibdeviceCall(call.getSymbol(), x); })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>([&](auto) -> Expansion {
        if (!shouldExpandDivision(op))
          return std::nullopt;
        return divide(x[0], x[1],
                      {.isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op),
                       .wantsRemainder = isa<arith::RemSIOp, arith::RemUIOp>(op)});
      })
      .Default(std::nullopt);
}

/// Computes in f32 and rounds the result. f32 has more than twice the digits of any narrow format,
/// so for a sum, product, quotient or root the two roundings equal one.
Lanes expandNarrow(Operation *op, ArrayRef<Lanes> x) {
  MathEmitter &b = x[0].emitter();
  // Changing the sign needs no rounding. Some 8-bit formats keep their NaN in the place of -0.
  uint64_t signBit = uint64_t{1} << (x[0].width() - 1);
  if (isa<math::AbsFOp>(op) && x[0].width() == 16)
    return (x[0].bits() & (signBit - 1)).as(x[0].element());
  if (isa<arith::NegFOp>(op) && x[0].width() == 16)
    return (x[0].bits() ^ signBit).as(x[0].element());

  // A fused sum starts from a product with twice the digits.
  FloatType wide = isa<math::FmaOp, vector::FMAOp>(op) ? b.getF64Type() : b.getF32Type();
  auto operands = llvm::map_to_vector(
      x, [&](Lanes lanes) { return lanes.isFloat() ? convertFloat(lanes, wide) : lanes; });
  Lanes original(b, op->getResult(0));
  Expansion result = expandWide(op, operands);
  if (!result) {
    Operation *copy = b.clone(*op);
    copy->setOperands(SmallVector<Value>(operands.begin(), operands.end()));
    if (original.isFloat())
      copy->getResult(0).setType(original.typeWith(wide));
    result = Lanes(b, copy->getResult(0));
  }
  if (!original.isFloat())
    return *result;
  return convertFloat(*result, cast<FloatType>(original.element()),
                      {.hasShortNans = passesNansOn(op)});
}

/// The values that replace the results of `op`, or none to keep it.
SmallVector<Value> expand(Operation *op, MathEmitter &b) {
  auto x = llvm::map_to_vector(op->getOperands(), [&](Value value) { return Lanes(b, value); });
  if (isa<arith::MulUIExtendedOp>(op) && x[0].element().isInteger())
    return {x[0] * x[1], multiplyHigh(x[0], x[1], /*isSigned=*/false)};
  if (Expansion converted = expandConversion(op, x[0]))
    return {*converted};
  if (isNarrowFloat(x[0].type()))
    return {expandNarrow(op, x)};
  if (Expansion expanded = expandWide(op, x))
    return {*expanded};
  return {};
}

} // namespace

LogicalResult expandMath(Operation *root, const Target &target) {
  SmallVector<Operation *> work, exact;
  root->walk([&](Operation *op) {
    if (isArithmetic(op))
      (op->hasAttr(tw::kExact) ? exact : work).push_back(op);
  });
  // The users of an exact rounding look through it, so it must outlast them.
  work.append(exact);
  if (llvm::count_if(work, [](Operation *op) { return failed(check(op)); }) != 0)
    return failure();

  // What an expansion emits is final, so it is not visited again.
  for (Operation *op : work) {
    MathEmitter emitter(op, target);
    SmallVector<Value> results = expand(op, emitter);
    if (results.empty())
      continue;
    op->replaceAllUsesWith(results);
    op->erase();
  }
  return success();
}

} // namespace tilewright
