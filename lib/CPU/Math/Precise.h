#pragma once

// Functions of f32 lanes that are computed inline in f64, to about 36 bits, and so are nearly
// always correctly rounded. f64 goes to the C library.

#include "CPU/Math/Lanes.h"

namespace tilewright::precise {

/// `exponent` has the type of `base`, or is an i32.
Lanes pow(Lanes base, Lanes exponent);
Lanes exp10(Lanes x);
Lanes cbrt(Lanes x);
Lanes hypot(Lanes x, Lanes y);

Lanes sinh(Lanes x);
Lanes cosh(Lanes x);
Lanes asinh(Lanes x);
Lanes acosh(Lanes x);
Lanes atanh(Lanes x);

Lanes asin(Lanes x);
Lanes acos(Lanes x);
Lanes atan(Lanes x);
Lanes atan2(Lanes y, Lanes x);

} // namespace tilewright::precise
