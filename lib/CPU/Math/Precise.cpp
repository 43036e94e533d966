// At this precision plain Taylor series are short enough, so no coefficient here is fitted.

#include "CPU/Math/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tilewright::precise {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

/// Below this, an odd function that begins with `x` equals it to 36 bits. From here on, its
/// formula loses fewer than 18.
constexpr double kTiny = 0x1p-18;

/// An odd function that begins with `x`, from its formula for positive arguments.
Lanes odd(Lanes x, function_ref<Lanes(Lanes)> positive) {
  return select(abs(x) < kTiny, x, copySign(positive(abs(x)), x));
}

/// The value of a constant that is a whole number.
std::optional<int64_t> wholeConstant(Value value) {
  APInt integer;
  if (matchPattern(value, m_ConstantInt(&integer)))
    return integer.getSExtValue();
  APFloat real(0.0);
  if (matchPattern(value, m_ConstantFloat(&real)) && real.isInteger() &&
      std::abs(real.convertToDouble()) < 0x1p31)
    return static_cast<int64_t>(real.convertToDouble());
  return std::nullopt;
}

/// For an `a` that is neither negative nor subnormal.
Lanes wideLog2(Lanes a) {
  // a = 2^exponent * m, with m in [sqrt(1/2), sqrt(2)), and ln(m) = 2 atanh((m - 1) / (m + 1)).
  constexpr int64_t kWideSqrtHalf = 0x3fe6a09e667f3bcd;
  Lanes offset = a.bits() - kWideSqrtHalf;
  Lanes m = ((offset & ((int64_t{1} << 52) - 1)) + kWideSqrtHalf).as(a.element());
  Lanes exponent = (offset >> 52).resize(12).cast<arith::SIToFPOp>(a.element());
  Lanes s = (m - 1) / (m + 1);
  SmallVector<double> series;
  for (int k = 1; k <= 15; k += 2)
    series.push_back(2 * log2e / k);
  Lanes log2 = mulAdd(s, polynomial(s * s, series), exponent);
  return select(a == 0, -HUGE_VAL, select(a < HUGE_VAL, log2, a));
}

/// This is accurate only within the range of f32. Beyond it, the result still rounds to 0 or to
/// infinity as it should.
Lanes wideExp2(Lanes x) {
  constexpr double kWideRounder = 0x1.8p52 + 1023;
  Lanes t = atMost(atLeast(x, -200), 200);
  Lanes rounded = t + kWideRounder;
  SmallVector<double> series = {1};
  for (int k = 1; k <= 10; ++k)
    series.push_back(series.back() * ln2 / k);
  return polynomial(t - (rounded - kWideRounder), series) * (rounded.bits() << 52).as(x.element());
}

/// The angle of the point (x, y), with C's special cases.
Lanes wideAngle(Lanes y, Lanes x) {
  // Far beyond f32, so that two zeros or two infinities have a quotient.
  Lanes across = atLeast(atMost(abs(x), 0x1p500), 0x1p-500), up = atMost(abs(y), 0x1p500);
  Lanes isSteep = up > across;
  Lanes small = select(isSteep, across, up), large = select(isSteep, up, across);
  // Turned by pi/4 if that is nearer, |t| <= tan(pi/8).
  Lanes turns = small > large * (std::numbers::sqrt2 - 1);
  Lanes t = select(turns, small - large, small) / select(turns, small + large, large);
  SmallVector<double> series;
  for (int k = 0; k < 14; ++k)
    series.push_back((k % 2 == 0 ? 1.0 : -1.0) / (2 * k + 1));
  Lanes angle = mulAdd(t, polynomial(t * t, series), select(turns, Term(pi / 4).like(t), 0));
  angle = select(isSteep, pi / 2 - angle, angle);
  return copySign(select(x.bits() < 0, pi - angle, angle), y);
}

Lanes exp10(Lanes x) { return wideExp2(x * (std::numbers::ln10 * log2e)); }

Lanes cbrt(Lanes x) { return copySign(wideExp2(wideLog2(abs(x)) * (1.0 / 3)), x); }

Lanes sinh(Lanes x) {
  return odd(x, [](Lanes a) {
    Lanes power = wideExp2(a * log2e);
    Lanes small = a * polynomial(a * a, {1, 1.0 / 6, 1.0 / 120, 1.0 / 5040});
    return select(a < 0.125, small, (power - 1 / power) * 0.5);
  });
}

Lanes cosh(Lanes x) {
  Lanes power = wideExp2(x * log2e);
  return (power + 1 / power) * 0.5;
}

Lanes asinh(Lanes x) {
  return odd(x, [](Lanes a) { return wideLog2(a + sqrt(a * a + 1)) * ln2; });
}

Lanes acosh(Lanes x) { return select(x < 1, std::nan(""), wideLog2(x + sqrt(x * x - 1)) * ln2); }

Lanes atanh(Lanes x) {
  return odd(x, [](Lanes a) {
    return select(a > 1, std::nan(""), wideLog2((1 + a) / (1 - a)) * (ln2 / 2));
  });
}

Lanes asin(Lanes x) { return wideAngle(x, sqrt(1 - x * x)); }

Lanes acos(Lanes x) { return wideAngle(sqrt(1 - x * x), x); }

Lanes atan(Lanes x) { return wideAngle(x, Term(1).like(x)); }

} // namespace

ArrayRef<NamedFunction> functions() {
  static const NamedFunction all[] = {
      {"exp10", exp10}, {"cbrt", cbrt},   {"sinh", sinh}, {"cosh", cosh}, {"asinh", asinh},
      {"acosh", acosh}, {"atanh", atanh}, {"asin", asin}, {"acos", acos}, {"atan", atan}};
  return all;
}

Lanes pow(Lanes base, Lanes exponent) {
  std::optional<int64_t> whole = wholeConstant(exponent);
  if (whole == 2)
    return base * base;
  // f64 has the digits, and the range, for a few products of an f32.
  if (whole && base.element().isF32() && *whole != 0 && std::abs(*whole) <= 6) {
    Lanes factor = base.toF64();
    Lanes product = factor;
    for (int64_t i = 1; i < std::abs(*whole); ++i)
      product = product * factor;
    return (*whole < 0 ? 1 / product : product).toF32();
  }
  Type f64 = base.emitter().getF64Type();
  Lanes y = exponent.isFloat() ? exponent.toF64() : exponent.cast<arith::SIToFPOp>(f64);
  if (base.element().isF64())
    return libm("pow", {base, y});

  // The special cases are C's.
  auto isFraction = [](Lanes x) { return x.apply<math::FloorOp>() != x; };
  Lanes magnitude = wideExp2(y * wideLog2(abs(base).toF64())).toF32();
  magnitude = select((y == 0) | (abs(base) == 1), 1, magnitude);
  Lanes ofWhole = select(isFraction(y * 0.5), copySign(magnitude, base), magnitude);
  Lanes ofFraction = select((base < 0) & (base > -HUGE_VAL), std::nan(""), magnitude);
  return select(isFraction(y), ofFraction, ofWhole);
}

Lanes hypot(Lanes x, Lanes y) {
  if (x.element().isF64())
    return libm("hypot", {x, y});
  Lanes length = sqrt(mulAdd(x.toF64(), x.toF64(), y.toF64() * y.toF64())).toF32();
  return select((abs(x) == HUGE_VAL) | (abs(y) == HUGE_VAL), HUGE_VAL, length);
}

Lanes atan2(Lanes y, Lanes x) {
  return x.element().isF64() ? libm("atan2", {y, x}) : wideAngle(y.toF64(), x.toF64()).toF32();
}

} // namespace tilewright::precise
