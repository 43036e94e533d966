// Variants of a TTIR kernel for launches that are tested before they start. Unlike a version inside
// the kernel, a variant is compiled only if a launch needs it, and has its registers and shared
// memory to itself.

#pragma once

#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Launch/Questions.h"

#include <vector>

namespace tilewright::nvidia {

/// Empty if no answer would change the kernel.
std::vector<Step> questionsAbout(mlir::ModuleOp module, const IndexOptions &options);

/// Rewrites the kernel for launches that give `answers`, or higher ones, to its questions. It is
/// wrong for any other launch. Returns whether it changed anything.
bool specializeFor(uint64_t answers, mlir::ModuleOp module, const IndexOptions &options);

} // namespace tilewright::nvidia
