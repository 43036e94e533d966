// What is worth asking about a launch. Each function asks only where it expects a gain.

#pragma once

#include "NVIDIA/AxisInfo.h"
#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Launch/Survey.h"

namespace tilewright::nvidia {

constexpr int64_t kLargestFactor = int64_t{1} << kHighestAnswer;

/// What the answers have shown of a launch.
struct Findings {
  Assumptions known;
  /// The part of it that would make the kernel faster if Triton knew it.
  Assumptions wanted;
  /// For the remark on each of those: where it pays, and how much.
  llvm::DenseMap<mlir::Value, std::pair<mlir::LocationAttr, std::string>> gains;
};

/// For each size that limits the width of an access: whether 2, 4 or 8 divides it.
void askAboutAlignment(mlir::Operation *kernel, const IndexOptions &options, Survey &survey,
                       Findings &findings);

/// Whether a comparison in a mask holds in every lane, and so can go.
void askAboutMasks(mlir::Operation *kernel, const IndexOptions &options, Survey &survey,
                   Findings &findings);

/// Whether the signed divisions on which widths may rest have no negative operand.
void askAboutSigns(mlir::Operation *kernel, Survey &survey, Findings &findings);

/// Whether each buffer that the kernel writes is reached through one argument only.
void askAboutAliases(mlir::Operation *kernel, Survey &survey, Findings &findings);

/// Rewrites the kernel with as much of `findings` as is safe. Returns whether it changed.
bool useFindings(mlir::Operation *kernel, const IndexOptions &options, const Findings &findings);

/// Whether a loop without a `dot` has too few programs to hide its loads, and may issue them early.
void askAboutPipelining(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

/// Whether the test of the small version passes in every program.
void askAboutSmallIndices(mlir::Operation *kernel, const IndexOptions &options, Survey &survey);

} // namespace tilewright::nvidia
