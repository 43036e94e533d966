#pragma once

// The common functions of f32 or f64 lanes. For f32 they are inline polynomials, whose accuracy
// docs/math.md states; f64 goes to the C library.

#include "CPU/Math/Lanes.h"

namespace tilewright::elementary {

Lanes exp(Lanes x);
Lanes exp2(Lanes x);
Lanes expm1(Lanes x);
Lanes log(Lanes x);
Lanes log2(Lanes x);
Lanes log10(Lanes x);
Lanes log1p(Lanes x);
Lanes sin(Lanes x);
Lanes cos(Lanes x);
Lanes tan(Lanes x);
Lanes tanh(Lanes x);
Lanes erf(Lanes x);

/// The C library's double-precision function `name`, rounded to the type of the float arguments.
Lanes libm(llvm::StringRef name, llvm::ArrayRef<Lanes> arguments);

} // namespace tilewright::elementary
