// Triton knows of an integer argument only whether 16 divides it. With a row of 4100 halves it
// loads them one by one, and cannot copy them asynchronously, though each row starts on 8 bytes.
//
// Telling it more, or dropping a mask, is not always harmless: a kernel that is right with narrow
// accesses can go wrong with wide ones. All such news therefore goes through `safeToTell`.

#pragma once

#include "GPU/Specialize/SpecializeIndices.h"

namespace tilewright::nvidia {

/// The integer arguments of which `divisor` is not known to be a factor.
llvm::SmallVector<mlir::BlockArgument> unalignedArguments(mlir::Operation *kernel,
                                                          const AxisInfo &axes, int64_t divisor);

/// That `divisor` divides each of `arguments` but `except`.
Assumptions multiplesOf(int64_t divisor, llvm::ArrayRef<mlir::BlockArgument> arguments,
                        mlir::Value except = nullptr);

/// Why a fact is withheld.
using Withheld = llvm::function_ref<void(mlir::Operation *at, llvm::StringRef reason)>;

/// As much of the divisors and comparisons of `wanted` as Triton may be told, if `known` is true.
/// No access that they reach is then wider than we can prove right, no lanes share a value that may
/// differ, no load that widens may read what the kernel wrote, and no multiply-add rounds anew.
Assumptions safeToTell(mlir::Operation *kernel, Assumptions wanted, const Assumptions &known,
                       const SpecializeOptions &options, Withheld withheld = nullptr);

} // namespace tilewright::nvidia
