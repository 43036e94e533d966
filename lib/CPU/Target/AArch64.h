#pragma once

#include "CPU/Target/Target.h"

namespace tilewright::aarch64 {

/// The named sets of features. The first runs anywhere, and a later one is better than an earlier.
llvm::SmallVector<Target, 0> targets();

} // namespace tilewright::aarch64
