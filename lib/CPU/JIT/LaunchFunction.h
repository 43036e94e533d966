// The C function through which a program runs a kernel that was compiled ahead of time:
//
//   const char *launch(int32_t x, int32_t y, int32_t z, <the kernel's parameters>);
//
// It refuses a processor that is too old and arguments that break their hints, and then hands the
// grid to `runtime/Standalone.cpp`. It is itself compiled for the baseline.

#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
}

namespace tilewright {

inline constexpr char kLaunchSymbol[] = "tw.launch";

/// Adds that function, as `kLaunchSymbol`, to a module that `optimizeLlvm` has prepared. Its
/// messages start with `name`. `parameters` is a list such as "x:ptr:16,n:i32,step:i64:1". A type
/// is ptr, i1 to i64, f16, bf16, f32 or f64; the 16-bit floats arrive as a C float. The hint 16
/// demands a multiple of 16. The hint 1 demands a 1, for which the kernel itself has no parameter.
llvm::Error addLaunchFunction(llvm::Module &module, llvm::StringRef name,
                              llvm::StringRef parameters);

} // namespace tilewright
