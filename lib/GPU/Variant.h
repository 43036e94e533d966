// Variants of a TTIR kernel for launches that are tested before they start. Unlike a version inside
// the kernel, a variant is compiled only if a launch needs it, and has its registers and shared
// memory to itself.

#pragma once

#include "GPU/Specialize/GuardProgram.h"
#include "GPU/Specialize/SpecializeIndices.h"

#include <vector>

namespace tilewright::nvidia {

/// Empty if no answer would change the kernel.
std::vector<Step> guardProgramOf(mlir::ModuleOp module, const SpecializeOptions &options);

/// Rewrites the kernel for launches that give `answers`, or higher ones, to its guards. It is
/// wrong for any other launch.
void specializeFor(uint64_t answers, mlir::ModuleOp module, const SpecializeOptions &options);

/// The same for the answers that most launches give, which the module gets as `tw.answers`. Needs
/// `options.ahead`. Returns false, and changes nothing, if the kernel has no guards.
bool specializeForLikelyAnswers(mlir::ModuleOp module, const SpecializeOptions &options);

} // namespace tilewright::nvidia
