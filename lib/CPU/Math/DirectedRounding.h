#pragma once

#include "CPU/Math/Lanes.h"

#include "llvm/ADT/FloatingPointMode.h"

namespace tilewright {

/// The operations that libdevice offers in every IEEE rounding mode.
enum class Rounded : uint8_t { Add, Sub, Mul, Div, Sqrt, Fma, Narrow, FromSigned, FromUnsigned };

/// Applies `operation` to f32, f64 or integer lanes, rounding as `mode` says to the type `result`.
/// Any mode but the nearest costs a call per lane.
Lanes applyRounded(Rounded operation, llvm::ArrayRef<Lanes> arguments, mlir::Type result,
                   llvm::RoundingMode mode);

} // namespace tilewright
