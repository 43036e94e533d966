// The guards for which a kernel is specialized. Each function adds one only where it expects a
// gain.

#pragma once

#include "GPU/Analysis/ThreadCost.h"
#include "GPU/Specialize/GuardBuilder.h"
#include "GPU/Specialize/SpecializeIndices.h"

namespace tilewright::nvidia {

constexpr int64_t kLargestFactor = int64_t{1} << kHighestAnswer;
constexpr unsigned kSmallOffsets = 2;

/// What the answers have shown of a launch.
struct LaunchFacts {
  Assumptions known;
  /// The part of it that would make the kernel faster if Triton knew it.
  Assumptions wanted;
  /// For the remark on each of those: where it pays, and how much.
  llvm::DenseMap<mlir::Value, std::pair<mlir::LocationAttr, CostChange>> gains;
};

/// For each size that limits the width of an access: whether 2, 4 or 8 divides it. Returns whether
/// 2 divides any.
GuardBuilder::Term guardDivisibility(mlir::Operation *kernel, const SpecializeOptions &options,
                                     GuardBuilder &guards, LaunchFacts &facts);

/// For each comparison in the masks of `accesses` that is at least this share of the kernel's cost:
/// whether it holds in every lane, and so can go.
void guardMasks(mlir::Operation *kernel, llvm::ArrayRef<mlir::Operation *> accesses,
                double leastShare, const SpecializeOptions &options, GuardBuilder &guards,
                LaunchFacts &facts);

/// Whether the signed divisions on which widths may rest have no negative operand. The answer is
/// no unless `isWanted`.
void guardSigns(mlir::Operation *kernel, GuardBuilder::Term isWanted, GuardBuilder &guards,
                LaunchFacts &facts);

/// Whether each buffer that the kernel writes is reached through one argument only.
void guardAliases(mlir::Operation *kernel, GuardBuilder &guards, LaunchFacts &facts);

/// For a signed division or remainder that has no negative operand. The proof then stands in the
/// IR, where LLVM and the choice of layouts can use it too.
void makeUnsigned(mlir::Operation *division);

/// Rewrites the kernel with as much of `facts` as is safe.
void useLaunchFacts(mlir::Operation *kernel, const SpecializeOptions &options,
                    const LaunchFacts &facts);

/// Whether the test of the small version passes in every program. The answer is `kSmallOffsets` if
/// the offsets of pointers fit in 32 bits as well.
void guardSmallIndices(mlir::Operation *kernel, const SpecializeOptions &options,
                       GuardBuilder &guards);

} // namespace tilewright::nvidia
