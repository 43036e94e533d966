// What is worth asking about a launch. Each function asks only where it expects a gain.

#pragma once

#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Launch/Survey.h"

namespace tilewright::nvidia {

constexpr int64_t kLargestFactor = int64_t{1} << kHighestAnswer;

/// For each size that limits the width of an access: whether 2, 4 or 8 divides it.
void askAboutAlignment(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

/// Whether a comparison in a mask holds in every lane, and so can go.
void askAboutMasks(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

/// Whether a loop without a `dot` has too few programs to hide its loads, and may issue them early.
void askAboutPipelining(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

/// Whether the test of the small version passes in every program.
void askAboutSmallIndices(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

} // namespace tilewright::nvidia
