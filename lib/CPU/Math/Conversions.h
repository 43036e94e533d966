#pragma once

// Conversions between number formats. Each rounds once, and emits arithmetic on f32, f64 and
// integers only, or the target's own f16 conversion.

#include "CPU/Math/Lanes.h"

namespace tilewright {

/// Whether `type` is a float of fewer than 32 bits, or a vector of them.
bool isNarrowFloat(mlir::Type type);

/// Whether the functions below know this format.
bool isConvertible(mlir::FloatType type);

/// Whether a NaN that `op` gives is that of an operand, made quiet, or else the processor's own.
/// The lower half of that is zero.
bool passesNansOn(mlir::Operation *op);

struct Rounding {
  /// Otherwise to nearest, ties to even.
  bool towardZero = false;
  /// Overflow and infinity give the largest finite number.
  bool saturate = false;
  /// The lower half of a NaN is zero, so it stays a NaN when it is rounded to bf16.
  bool hasShortNans = false;
};

Lanes convertFloat(Lanes x, mlir::FloatType to, Rounding rounding = {});

Lanes integerToFloat(Lanes x, mlir::FloatType to, bool isSigned);

/// Rounds toward zero. As on a GPU, a value out of range gives the nearest bound, and a NaN gives
/// 0, or just the top bit if either type has 64 bits. Integers of fewer than 16 bits are the low
/// bits of a signed 16-bit result.
Lanes floatToInteger(Lanes x, unsigned width, bool isSigned);

} // namespace tilewright
