#include "NarrowFloats.h"

#include <algorithm>
#include <cmath>

namespace tilewright::runtime {

static constexpr int kSignBit = 0x8000;

static uint16_t narrow(double value, int fractionBits) {
  int exponentBits = 15 - fractionBits;
  int lowestExponent = 2 - (1 << (exponentBits - 1));
  int infinity = ((1 << exponentBits) - 1) << fractionBits;
  int sign = std::signbit(value) ? kSignBit : 0;
  if (!std::isfinite(value))
    return sign | infinity | (std::isnan(value) ? 1 << (fractionBits - 1) : 0);

  // Count units in the last place. The leading one, and any carry, add to the exponent field.
  int exponent = std::max(std::ilogb(value), lowestExponent);
  auto units = static_cast<int>(std::lrint(std::ldexp(std::abs(value), fractionBits - exponent)));
  return sign | std::min(((exponent - lowestExponent) << fractionBits) + units, infinity);
}

uint16_t toHalf(double value) { return narrow(value, 10); }
uint16_t toBfloat(double value) { return narrow(value, 7); }

float fromHalf(uint16_t bits) {
  int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  float magnitude = 0;
  if (exponent == 31)
    magnitude = fraction ? NAN : INFINITY;
  else
    magnitude =
        std::ldexp(float(exponent ? fraction + 1024 : fraction), std::max(exponent, 1) - 25);
  return bits & kSignBit ? -magnitude : magnitude;
}

} // namespace tilewright::runtime
