// The transcendental functions, in three families. docs/math.md states their accuracy.

#pragma once

#include "CPU/Math/Lanes.h"

namespace tilewright {

/// A function of one argument, under the name that libdevice gives its f64 version.
using NamedFunction = std::pair<llvm::StringRef, Lanes (*)(Lanes)>;

/// The common functions, as polynomials on f32 lanes.
namespace elementary {
llvm::ArrayRef<NamedFunction> functions();
} // namespace elementary

/// Functions for f32 results that compute in f64, to about 36 bits, and so are nearly always
/// correctly rounded.
namespace precise {
/// These take and give lanes that are already widened.
llvm::ArrayRef<NamedFunction> functions();
/// These take f32, or f64 for the C library. `exponent` may also be an i32.
Lanes pow(Lanes base, Lanes exponent);
Lanes hypot(Lanes x, Lanes y);
Lanes atan2(Lanes y, Lanes x);
} // namespace precise

/// Functions of f64 lanes that the C library lacks, composed from those that it has.
namespace special {
llvm::ArrayRef<NamedFunction> functions();
} // namespace special

} // namespace tilewright
