#include "Builtins.h"

#include "NarrowFloats.h"

#include <bit>
#include <cmath>

using namespace tilewright::runtime;

static float toRegister(uint16_t bits) { return std::bit_cast<float>(uint32_t(bits)); }
static uint16_t fromRegister(float half) { return uint16_t(std::bit_cast<uint32_t>(half)); }

float tw_runtime_extendhfsf2(float half) { return fromHalf(fromRegister(half)); }
double tw_runtime_extendhfdf2(float half) { return fromHalf(fromRegister(half)); }
float tw_runtime_truncsfhf2(float value) { return toRegister(toHalf(value)); }
float tw_runtime_truncdfhf2(double value) { return toRegister(toHalf(value)); }
float tw_runtime_truncsfbf2(float value) { return toRegister(toBfloat(value)); }
float tw_runtime_truncdfbf2(double value) { return toRegister(toBfloat(value)); }
float tw_runtime_powisf2(float base, int exponent) {
  return float(std::pow(double(base), exponent));
}
double tw_runtime_powidf2(double base, int exponent) { return std::pow(base, exponent); }
