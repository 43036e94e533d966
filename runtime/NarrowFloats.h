// Scalar conversions of the 16-bit float formats, for kernel arguments and for LLVM's helper calls.

#pragma once

#include <cstdint>

namespace tilewright::runtime {

/// These round to nearest even, and overflow to infinity.
uint16_t toHalf(double value);
uint16_t toBfloat(double value);

float fromHalf(uint16_t bits);

} // namespace tilewright::runtime
