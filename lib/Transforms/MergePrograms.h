#pragma once

#include "Transforms/MergePlan.h"

namespace tilewright {

/// Makes the first program of each run of neighbours that can be merged do the work of all, and
/// the others return at once. The grid stays as it is. A program that is left alone runs the same
/// code as a merged one, so its results do not depend on its neighbours.
///
/// No program may write what the plan's probes read: all members must come to one conclusion.
///
/// Returns the loops that run apart.
llvm::SmallVector<mlir::scf::ForOp> mergePrograms(const MergePlan &plan);

} // namespace tilewright
