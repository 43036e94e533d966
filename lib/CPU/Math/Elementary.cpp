// The coefficients here come from scripts/math_coefficients.py, which explains how they are fitted.

#include "CPU/Math/Functions.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tilewright::elementary {
namespace {

/// Adding this number rounds to an integer, which appears in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;

/// A constant in two parts. The product of `high` with an exponent is exact.
struct Split {
  Split(double value, int highBits)
      : high(std::ldexp(std::round(std::ldexp(value, highBits)), -highBits)), low(value - high) {}
  double high, low;
};

/// `x - n * ln(2)`.
Lanes subtractLn2(Lanes x, Lanes n) {
  Split ln2(std::numbers::ln2, 9);
  return mulAdd(n, -ln2.low, mulAdd(n, -ln2.high, x));
}

/// The constant that `exponential` expects its argument to be rounded with.
constexpr double kScaleRounder = kRounder + 254;

/// Computes an exponential as `value * 2^n`. For an argument in [`lowest`, `highest`], `reduce`
/// gives `value` and `n + kScaleRounder`, with n in [-151, 128]. An argument that underflows
/// entirely, as -inf does, causes no slow subnormal arithmetic.
Lanes exponential(Lanes x, double lowest, double highest,
                  function_ref<std::pair<Lanes, Lanes>(Lanes)> reduce) {
  if (canScale(x)) {
    auto [value, rounded] = reduce(atMost(x, highest));
    return scaleOrZero(value, rounded - kScaleRounder, (x <= lowest) ^ 1);
  }
  // No single f32 spans the range, so there are two factors. At n = -151 the first is exactly zero.
  auto [value, rounded] = reduce(atMost(atLeast(x, lowest), highest));
  Lanes second = select(x.bits() < 0, Term(0x1p-24).like(x), 2);
  Lanes first = ((rounded.bits() << 23) - second.bits()).as(x.element());
  return value * first * second;
}

/// `factor * (ln(x) + correction)`, for a correction below an ulp of 1.
Lanes logarithm(Lanes x, double factor, std::optional<Lanes> correction = std::nullopt) {
  // x = 2^exponent * (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
  constexpr int kSqrtHalf = 0x3f3504f3;
  Lanes subnormal = x < 0x1p-126;
  Lanes offset = select(subnormal, x * 0x1p23, x).bits() - kSqrtHalf;
  Lanes f = ((offset & 0x7fffff) + kSqrtHalf).as(x.element()) - 1;
  Lanes exponent = offset.apply<arith::ShRSIOp>(Term(23).like(offset));
  exponent = select(subnormal, exponent - 23, exponent).cast<arith::SIToFPOp>(x.element());

  // ln(1 + f) - f
  Lanes rest = f * f *
               polynomial(f, {-0.499999881, 0.333333254, -0.250016093, 0.200020045, -0.166084111,
                              0.14180854, -0.132480681, 0.129129395, -0.0761904866});
  if (correction)
    rest = rest + *correction;
  // Sum the terms from small to large.
  Split perOctave(factor * std::numbers::ln2, 9);
  Split slope(factor, 12);
  if (factor != 1)
    rest = mulAdd(f, slope.low, rest * factor);
  if (std::abs(perOctave.low) > 0x1p-40)
    rest = mulAdd(exponent, perOctave.low, rest);
  Lanes result = mulAdd(exponent, perOctave.high, mulAdd(f, slope.high, rest));

  result = select(x > 0, result, select(x == 0, Term(-HUGE_VAL).like(x), std::nan("")));
  return select(x == HUGE_VAL, x, result);
}

/// An angle, as `quadrant * pi/2 + r` with the sine and cosine of r.
struct Angle {
  Lanes quadrant, sine, cosine;
};

/// Up to here two f64 terms of pi/2 reduce an angle. Beyond, the C library does.
constexpr double kLargestAngle = 0x1p17;

Angle reduceAngle(Lanes x) {
  Lanes rounded = mulAdd(x, 2 * std::numbers::inv_pi, kRounder);
  Lanes n = (rounded - kRounder).toF64();
  Lanes r = mulAdd(n, -6.077100506506192e-11, mulAdd(n, -0x1.921fb544p0, x.toF64())).toF32();
  // |r| <= 0.83
  Lanes r2 = r * r;
  Lanes sine = mulAdd(r * r2, polynomial(r2, {-0.166666493, 0.00833183806, -0.000194733395}), r);
  Lanes cosine = polynomial(r2, {1, -0.5, 0.0416666381, -0.00138869509, 2.43922241e-05});
  // The sum above turns -0 into +0.
  return {rounded.bits(), select(x == 0, x, sine), cosine};
}

Lanes sineOf(Angle angle) {
  Lanes magnitude = select((angle.quadrant & 1) == 0, angle.sine, angle.cosine);
  return (magnitude.bits() ^ ((angle.quadrant & 2) << 30)).as(magnitude.element());
}

Lanes trigonometric(StringRef name, Lanes x, function_ref<Lanes(Angle)> ofAngle) {
  Lanes result = ofAngle(reduceAngle(x));
  Lanes huge = abs(x) > kLargestAngle;
  return ifAny(huge, [&] { return select(huge, libm(name, x), result); }, [&] { return result; });
}

Lanes exp(Lanes x) {
  return exponential(x, -104.7, 89, [](Lanes bounded) {
    Lanes rounded = mulAdd(bounded, std::numbers::log2e, kScaleRounder);
    // |r| <= ln(2) / 2
    Lanes r = subtractLn2(bounded, rounded - kScaleRounder);
    return std::pair(
        polynomial(r, {1, 1, 0.49999994, 0.166665226, 0.0416682921, 0.00836853217, 0.00138183008}),
        rounded);
  });
}

Lanes exp2(Lanes x) {
  return exponential(x, -151, 128, [](Lanes bounded) {
    Lanes rounded = bounded + kScaleRounder;
    // |r| <= 1/2
    Lanes r = bounded - (rounded - kScaleRounder);
    return std::pair(polynomial(r, {1, 0.693147182, 0.240226477, 0.0555035993, 0.00961850584,
                                    0.00133908063, 0.000153264715}),
                     rounded);
  });
}

Lanes expm1(Lanes x) {
  // 2^n overflows before the result does, so work at half scale.
  constexpr double kHalfRounder = kRounder + 126;
  Lanes bounded = atMost(atLeast(x, -20), 89);
  Lanes rounded = mulAdd(bounded, std::numbers::log2e, kHalfRounder);
  Lanes halfPower = (rounded.bits() << 23).as(x.element());
  // |r| <= ln(2) / 2
  Lanes r = subtractLn2(bounded, rounded - kHalfRounder);
  Lanes ofRest = mulAdd(
      r * r, polynomial(r, {0.49999997, 0.166665465, 0.0416674465, 0.00836624857, 0.00138696702}),
      r);
  return select(abs(x) < 0x1p-25, x, mulAdd(ofRest, halfPower, halfPower - 0.5) * 2);
}

Lanes log(Lanes x) { return logarithm(x, 1); }

Lanes log2(Lanes x) { return logarithm(x, std::numbers::log2e); }

Lanes log10(Lanes x) { return logarithm(x, std::numbers::log10e); }

Lanes log1p(Lanes x) {
  Lanes sum = x + 1;
  Lanes lost = x - (sum - 1);
  return select(x == 0, x, logarithm(sum, 1, lost / sum));
}

Lanes sin(Lanes x) { return trigonometric("sin", x, sineOf); }

Lanes cos(Lanes x) {
  return trigonometric(
      "cos", x, [](Angle angle) { return sineOf({angle.quadrant + 1, angle.sine, angle.cosine}); });
}

Lanes tan(Lanes x) {
  return trigonometric("tan", x, [](Angle angle) {
    Lanes even = (angle.quadrant & 1) == 0;
    return select(even, angle.sine, -angle.cosine) / select(even, angle.cosine, angle.sine);
  });
}

Lanes tanh(Lanes x) {
  Lanes a = abs(x);
  Lanes a2 = a * a;
  // a <= 0.625
  Lanes small = mulAdd(
      a * a2,
      polynomial(a2, {-0.333332807, 0.133314058, -0.0537365153, 0.0206281673, -0.00569229666}), a);
  Lanes large = 1 - 2 / (exp(atMost(a, 10) * 2) + 1);
  return copySign(select(a < 0.625, small, large), x);
}

Lanes erf(Lanes x) {
  Lanes a = atMost(abs(x), 4);
  // a <= 1
  Lanes small = mulAdd(a,
                       polynomial(a * a, {0.128379166, -0.37612626, 0.112835787, -0.0268533472,
                                          0.0051871622, -0.00079978531, 7.80690316e-05}),
                       a);
  // log2(erfc(a)), for a in [1, 4]
  Lanes tail = polynomial(a - 1, {-2.66841674, -3.80722117, -1.21640646, -0.0596729144,
                                  0.0138922147, -0.00233076606, 0.00018207106});
  return copySign(select(a < 1, small, 1 - exp2(tail)), x);
}

} // namespace

ArrayRef<NamedFunction> functions() {
  static const NamedFunction all[] = {{"exp", exp},     {"exp2", exp2}, {"expm1", expm1},
                                      {"log", log},     {"log2", log2}, {"log10", log10},
                                      {"log1p", log1p}, {"sin", sin},   {"cos", cos},
                                      {"tan", tan},     {"tanh", tanh}, {"erf", erf}};
  return all;
}

} // namespace tilewright::elementary
