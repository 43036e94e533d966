#pragma once

#include "GPU/Specialize/Guards.h"

namespace tilewright::nvidia {

/// Whether a loop without a `dot` has too few programs to hide its loads, and may issue them early.
void guardPipelining(mlir::Operation *kernel, const SpecializeOptions &options,
                     GuardBuilder &guards);

} // namespace tilewright::nvidia
