#pragma once

#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/ThreadCost.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

struct SpecializeOptions {
  const Architecture &gpu;
  const Tuning &tuning;
  unsigned warps = 4, stages = 3;
  /// Small sizes and offsets, for kernels that spend their time dividing.
  bool narrow = true;
  /// With those, divide by multiplying.
  bool reciprocals = true;
  /// Sizes that are even enough for wider accesses.
  bool align = true;
  /// Only in variants for launches: masks that are all true, and loads issued iterations ahead.
  bool masks = true;
  bool pipelining = true;
  /// Loops around `dot` may be rescheduled.
  bool schedule = true;
  /// For calibration and tuning: do all that is permitted, whatever it saves.
  bool force = false;
  /// The numbers of the arguments whose values must not cause a new variant.
  llvm::SmallVector<unsigned> opaque = {};
  /// The kernel is compiled before its launches are known, so a guard must be worth compiling again
  /// for, or have a likely answer.
  bool ahead = false;
  /// `checkCandidate` follows, and needs the guards that serve proofs.
  bool candidate = false;
  /// Triton's own pipeline waits at a memory fence before each `wgmma`, as that of 3.9 does.
  bool isPipelineFenced = false;

  bool isOpaque(mlir::Value value) const;
  ThreadCost costOf(const AxisInfo &axes) const { return {axes, warps, tuning}; }
};

/// Gives a TTIR kernel at most one faster version of its body, behind a test of its arguments and
/// program ids. The original runs whenever the test fails, so results are the same for every input.
void specializeIndices(mlir::ModuleOp module, const SpecializeOptions &options);

/// The two kinds of version.
void addAlignedVersion(mlir::Operation *kernel, const SpecializeOptions &options);
void addSmallVersion(mlir::Operation *kernel, const SpecializeOptions &options);

/// Foreign code may define labels or count on standing once, and Triton specializes warps only for
/// a loop at the top of the kernel.
bool mayBeVersioned(mlir::Operation *kernel);

bool hasDot(mlir::Operation *kernel);

inline bool isKernel(tt::FuncOp function) { return function.isPublic() && !function.isExternal(); }

} // namespace tilewright::nvidia
