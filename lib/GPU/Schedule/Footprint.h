#pragma once

#include "Dialect/TT/Ops.h"
#include "GPU/Specialize/SpecializeIndices.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::nvidia {

/// On a module of TTIR: the number of warps that Triton must compile it for, in place of the
/// kernel's own.
constexpr llvm::StringLiteral kWarpsAttr = "tw.warps";

/// 0 for a scalar.
int64_t bytesInBlock(mlir::Value value);

/// Below this limit on registers, ptxas may refuse the `wgmma` of `dot` and its accumulator.
int64_t leastRegistersFor(tt::DotOp dot);

/// An estimate of what one program asks of a multiprocessor while it runs a loop around `dot`.
struct Footprint {
  Footprint(mlir::scf::ForOp loop, const SpecializeOptions &options);

  int64_t sharedBytes(int64_t stages) const {
    return fixedBytes + std::max<int64_t>(1, stages - !readsInPlace) * bytesPerStage;
  }

  /// How many programs a multiprocessor holds; 0 if one is too large.
  int64_t occupancy(int64_t stages) const;

  const Architecture *gpu;
  int64_t threads, fixedBytes = 0, bytesPerStage = 0;
  /// Of a thread: all that it needs, and those that hold the loop's blocks.
  int64_t registers = 0, blockRegisters = 0;
  /// The tensor cores read shared memory, so the current stage needs a buffer too.
  bool readsInPlace = false;
  /// The loads that Triton copies to shared memory, and those that give their addresses.
  llvm::SmallVector<tt::LoadOp> operandLoads, indexLoads;
};

} // namespace tilewright::nvidia
