#include "CPU/Math/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

namespace tilewright::special {
namespace {

/// What rounding took from `product`, which is `a * b`.
Lanes productError(Lanes a, Term b, Lanes product) {
  return a.apply<math::FmaOp>(b.like(a), -product);
}

/// `x` less the nearest even number, which is exact and lies in [-1, 1].
Lanes reduceHalfTurns(Lanes x) { return x - (x * 0.5).apply<math::RoundEvenOp>() * 2; }

Lanes erfcx(Lanes x) {
  // Beyond 25, erfc nears underflow and the asymptotic series has converged in eight terms.
  Lanes bounded = atLeast(x, -30);
  Lanes square = bounded * bounded;
  Lanes direct =
      libm("exp", square) * libm("erfc", bounded) * (1 + productError(bounded, bounded, square));
  Lanes series = polynomial(-0.5 / square, {1, 1, 3, 15, 105, 945, 10395, 135135}) * inv_sqrtpi / x;
  return select(x < 25, direct, series);
}

/// The y >= 0 with erf(y) = p and erfc(y) = q. Of the two, the smaller must be exact.
Lanes invertErf(Lanes p, Lanes q) {
  // Winitzki's approximation is right to 0.2%, and each Newton step doubles the digits.
  constexpr double kShape = 0.147;
  Lanes w = atLeast(-libm("log", q * (1 + p)), 0);
  Lanes t = 2 / (pi * kShape) - w * 0.5;
  Lanes guess = sqrt(atLeast(sqrt(t * t + w / kShape) - t, 0));
  auto refine = [&](function_ref<Lanes(Lanes)> step) {
    Lanes y = guess;
    for (int i = 0; i < 3; ++i)
      y = y - step(y) * (0.5 / inv_sqrtpi);
    return y;
  };
  Lanes centre = refine([&](Lanes y) { return (libm("erf", y) - p) * libm("exp", y * y); });
  Lanes isTail = p > 0.5;
  auto withTail = [&] {
    // Solve ln(erfc(y)) = ln(q), which is nearly a parabola and never underflows.
    Lanes logQ = libm("log", q);
    Lanes tail = refine([&](Lanes y) {
      Lanes scaled = erfcx(y);
      return (y * y + logQ - libm("log", scaled)) * scaled;
    });
    return select(isTail, select(q == 0, HUGE_VAL, tail), centre);
  };
  return ifAny(isTail, withTail, [&] { return centre; });
}

/// The modified Bessel function of order 0 or 1, for x >= 0.
Lanes besselI(int order, Lanes x) {
  // At 20, the last terms kept of both series are below 2^-53 of their sums.
  constexpr double kCrossover = 20;
  SmallVector<double> power = {1}, asymptotic = {1};
  for (int k = 1; k < 38; ++k)
    power.push_back(power.back() / (k * (k + order)));
  for (int k = 1; k < 28; ++k)
    asymptotic.push_back(asymptotic.back() * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k));

  Lanes half = x * 0.5;
  Lanes small = polynomial(half * half, power);
  if (order == 1)
    small = small * half;
  // exp(x) overflows before the result does.
  Lanes root = libm("exp", half);
  Lanes large = polynomial(1 / x, asymptotic) / sqrt(atMost(x, 1000) * (2 * pi)) * root * root;
  return select(x < kCrossover, small, large);
}

Lanes sinpi(Lanes x) {
  Lanes r = reduceHalfTurns(x);
  Lanes magnitude = libm("sin", atMost(abs(r), 1 - abs(r)) * pi);
  return copySign(magnitude, select(magnitude == 0, x, r));
}

Lanes cospi(Lanes x) { return libm("sin", (0.5 - abs(reduceHalfTurns(x))) * pi); }

Lanes erfinv(Lanes x) { return copySign(invertErf(abs(x), 1 - abs(x)), x); }

Lanes erfcinv(Lanes x) {
  Lanes p = 1 - x;
  return copySign(invertErf(abs(p), atMost(x, 2 - x)), p);
}

Lanes normcdf(Lanes x) {
  // In the lower tail erfc magnifies the rounding of its argument by x^2, so undo that.
  constexpr double kSqrtHalf = sqrt2 / 2;
  constexpr double kSqrtHalfError = -4.833646656726457e-17;
  Lanes negated = atMost(atLeast(-x, -40), 40);
  Lanes t = negated * kSqrtHalf;
  Lanes lost = productError(negated, kSqrtHalf, t) + negated * kSqrtHalfError;
  return libm("erfc", t) * 0.5 - lost * inv_sqrtpi * libm("exp", -t * t);
}

Lanes normcdfinv(Lanes x) { return 0 - erfcinv(x * 2) * sqrt2; }

Lanes besselI0(Lanes x) { return besselI(0, abs(x)); }

Lanes besselI1(Lanes x) { return copySign(besselI(1, abs(x)), x); }

} // namespace

ArrayRef<NamedFunction> functions() {
  static const NamedFunction all[] = {{"sinpi", sinpi},           {"cospi", cospi},
                                      {"erfcx", erfcx},           {"erfinv", erfinv},
                                      {"erfcinv", erfcinv},       {"normcdf", normcdf},
                                      {"normcdfinv", normcdfinv}, {"cyl_bessel_i0", besselI0},
                                      {"cyl_bessel_i1", besselI1}};
  return all;
}

} // namespace tilewright::special
