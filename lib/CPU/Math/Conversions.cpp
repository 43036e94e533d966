#include "CPU/Math/Conversions.h"

#include "Dialect/TW/Attributes.h"

#include <cmath>

using namespace mlir;

namespace tilewright {
namespace {

constexpr int kF32Fraction = 23;
constexpr int kF32Bias = 127;
constexpr int kF32Infinity = 0x7f800000;
constexpr int kF32Nan = 0x7fffffff;

/// A narrow format, as the integer code sees it. A "code" is a value's bit pattern.
struct Format {
  explicit Format(FloatType type) : width(static_cast<int>(type.getWidth())) {
    const llvm::fltSemantics &semantics = type.getFloatSemantics();
    fraction = static_cast<int>(APFloat::semanticsPrecision(semantics)) - 1;
    minExponent = APFloat::semanticsMinExponent(semantics);
    largest = APFloat::getLargest(semantics).bitcastToAPInt().getZExtValue();
    hasInfinity = APFloat::semanticsHasInf(semantics);
    hasNegativeZero = APFloat::getZero(semantics, /*Negative=*/true).isNegative();
  }

  int signBit() const { return 1 << (width - 1); }
  /// A format without -0 spends that code on its only NaN.
  int nan() const { return hasNegativeZero ? signBit() - 1 : signBit(); }
  /// The bits of an f32's fraction that this format lacks.
  int droppedBits() const { return kF32Fraction - fraction; }
  /// What to add to a normal number's code, once aligned with an f32, to get that f32.
  int rebias() const { return (kF32Bias - 1 + minExponent) << kF32Fraction; }
  double smallestSubnormal() const { return std::ldexp(1.0, minExponent - fraction); }

  int width, fraction, minExponent;
  /// The code of the largest finite number. The next one is infinity, or else NaN.
  uint64_t largest;
  bool hasInfinity, hasNegativeZero;
};

/// Any float but f64 to f32, which is exact.
Lanes widen(Lanes x) {
  MathEmitter &b = x.emitter();
  Type f32 = b.getF32Type();
  if (Operation *source = Value(x).getDefiningOp(); source && source->hasAttr(tw::kExact))
    return {b, source->getOperand(0)};
  if (x.element().isF32() || (x.element().isF16() && b.target.hasHalfConversion))
    return x.cast<arith::ExtFOp>(f32);
  Lanes code = x.bits().resize(32);
  if (x.element().isBF16())
    return (code << 16).as(f32);

  Format format(cast<FloatType>(x.element()));
  Lanes magnitude = code & (format.signBit() - 1);
  Lanes aligned = magnitude << format.droppedBits();
  // Through an integer, since arithmetic on an f32 subnormal is slow.
  Lanes subnormal = magnitude.cast<arith::SIToFPOp>(f32) * format.smallestSubnormal();
  Lanes result =
      select(magnitude < (1 << format.fraction), subnormal.bits(), aligned + format.rebias());
  if (format.hasNegativeZero)
    result = select(magnitude > format.largest, aligned | kF32Infinity, result);
  else
    result = select(code == format.nan(), kF32Nan, result);
  return (result | ((code & format.signBit()) << (32 - format.width))).as(f32);
}

/// Drops the low `count` bits of an integer, rounding to nearest even.
Lanes shiftToNearestEven(Lanes bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

/// f32 to bf16, whose exponent is the same: a carry out of the fraction does all the rest.
Lanes narrowToBF16(Lanes x, Rounding rounding) {
  // Replace NaNs first. LLVM would move a later select past the narrowing, and narrow its mask too.
  Lanes nan = Term(kF32Nan >> 16 << 16).like(x.bits()).as(x.element());
  Lanes bits = (rounding.hasShortNans ? x : select(isNan(x), nan, x)).bits();
  Lanes code = rounding.towardZero ? bits >> 16 : shiftToNearestEven(bits, 16);
  return code.resize(16).as(x.emitter().getBF16Type());
}

/// f32 to a format of smaller range.
Lanes narrow(Lanes x, FloatType to, Rounding rounding) {
  Format format(to);
  Lanes magnitude = abs(x);
  Lanes rebiased = magnitude.bits() - format.rebias();
  Lanes normal = rounding.towardZero ? rebiased >> format.droppedBits()
                                     : shiftToNearestEven(rebiased, format.droppedBits());
  auto subnormal = [&] {
    if (rounding.towardZero)
      return (magnitude * (1 / format.smallestSubnormal())).cast<arith::FPToSIOp>(normal.element());
    // In a sum with this number, the last place is worth the smallest subnormal.
    Lanes anchor = Term(std::ldexp(format.smallestSubnormal(), kF32Fraction)).like(x);
    return (magnitude + anchor).bits() - anchor.bits();
  }();
  Lanes code = select(magnitude < std::ldexp(1.0, format.minExponent), subnormal, normal);

  bool staysFinite = rounding.saturate || rounding.towardZero;
  code = atMost(code, format.largest + (staysFinite ? 0 : 1));
  if (rounding.towardZero && !rounding.saturate)
    code = select(magnitude == HUGE_VAL, format.largest + 1, code);

  Lanes sign = (x.bits() >> (32 - format.width)) & format.signBit();
  code = format.hasNegativeZero ? code | sign : select(code == 0, 0, code | sign);
  return select(isNan(x), format.nan(), code).resize(format.width).as(to);
}

/// f64 to f32, toward zero. With `sticky`, an inexact result is made odd, after which rounding to
/// any format that is two bits shorter gives what rounding the f64 would.
Lanes chopToF32(Lanes x, bool sticky) {
  Lanes nearest = x.toF32();
  Lanes back = nearest.toF64();
  Lanes bits = nearest.bits() - (abs(back) > abs(x)).resize(32);
  if (sticky)
    bits = bits | (back != x).resize(32);
  return bits.as(nearest.element());
}

} // namespace

bool isNarrowFloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() < 32;
}

bool passesNansOn(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(op);
}

bool isConvertible(FloatType type) {
  return isa<Float64Type, Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType, Float8E5M2Type,
             Float8E4M3FNUZType, Float8E5M2FNUZType, Float8E4M3B11FNUZType>(type);
}

Lanes convertFloat(Lanes x, FloatType to, Rounding rounding) {
  if (x.element() == to)
    return x;
  if (!x.element().isF64())
    x = widen(x);
  else if (to.isF32() && !rounding.towardZero)
    x = x.toF32();
  else
    x = chopToF32(x, /*sticky=*/!to.isF32());

  if (!isNarrowFloat(to))
    return to.isF64() ? x.toF64() : x;
  if (to.isBF16() && !rounding.saturate)
    return narrowToBF16(x, rounding);
  if (to.isF16() && x.emitter().target.hasHalfConversion && !rounding.towardZero &&
      !rounding.saturate)
    return x.cast<arith::TruncFOp>(to);
  return narrow(x, to, rounding);
}

Lanes integerToFloat(Lanes x, FloatType to, bool isSigned) {
  MathEmitter &b = x.emitter();
  auto convert = [&](Lanes integer, Type type) {
    return isSigned ? integer.cast<arith::SIToFPOp>(type) : integer.cast<arith::UIToFPOp>(type);
  };
  if (!isNarrowFloat(to))
    return convert(x, to);
  // An integer that f32 cannot hold overflows every narrow format but bf16.
  if (!to.isBF16() || x.width() <= 16)
    return convertFloat(convert(x, b.getF32Type()), to);
  // Round to odd what the next wider format cannot hold.
  FloatType wide = x.width() > 32 ? b.getF64Type() : b.getF32Type();
  int digits = static_cast<int>(wide.getFPMantissaWidth());
  int excess = (1 << (static_cast<int>(wide.getWidth()) - digits)) - 1;
  if (x.width() < wide.getWidth())
    x = x.resize(wide.getWidth(), isSigned);
  Lanes odd = (x | ((x & excess) + excess)) & ~excess;
  x = select(((isSigned ? abs(x) : x) >> digits) == 0, x, odd);
  return convertFloat(convert(x, wide), to);
}

Lanes floatToInteger(Lanes x, unsigned width, bool isSigned) {
  if (width < 16)
    return floatToInteger(x, 16, /*isSigned=*/true).resize(width);
  if (!x.element().isF64())
    x = widen(x);
  Type to = x.emitter().getIntegerType(width);
  double limit = std::ldexp(1.0, static_cast<int>(width) - (isSigned ? 1 : 0));
  int64_t ofNan = width == 64 || x.element().isF64() ? llvm::minIntN(width) : 0;
  if (!isSigned) {
    Lanes result = select(x >= limit, -1, select(x > 0, x, 0).cast<arith::FPToUIOp>(to));
    return ofNan == 0 ? result : select(isNan(x), ofNan, result);
  }
  Lanes inRange = atLeast(x, -limit).cast<arith::FPToSIOp>(to);
  return select(isNan(x), ofNan, select(x >= limit, llvm::maxIntN(width), inRange));
}

} // namespace tilewright
