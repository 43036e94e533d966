// NVIDIA's libdevice, and the functions that it is built from. docs/math.md states their accuracy.

#pragma once

#include "CPU/Math/Lanes.h"
#include "Dialect/TW/Ops.h"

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

/// Applies an operation of the LLVM dialect, such as "fadd", rounding to the type `result` as
/// `mode` says. Any mode but the nearest costs a call per lane.
Lanes applyRounded(llvm::StringRef operation, llvm::ArrayRef<Lanes> arguments, mlir::Type result,
                   llvm::RoundingMode mode);

/// Reports an error unless `op` names a known function and has its types.
mlir::LogicalResult checkLibdeviceCall(tw::MathOp op);

/// Emits the function `symbol`, such as `__nv_tanhf`, whose call passed the check.
Lanes expandLibdeviceCall(llvm::StringRef symbol, llvm::ArrayRef<Lanes> arguments);

} // namespace tilewright
