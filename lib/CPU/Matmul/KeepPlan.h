// The programs in one column of a matmul's grid all load, convert and pack the same tiles of the
// right operand. A thread does that once, and keeps the result.
//
// Which programs share a tile is often a matter of run time, as with grouped orders or experts. So
// a tile is looked up by its key: the scalars that its computation reads. Equal keys give equal
// tiles unless memory has changed in between. A program that has not yet stored or synchronized
// has no right to see such a change, since nothing orders it after the program that made it.

#pragma once

#include "CPU/Target/Tuning.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

struct KeptOperand {
  /// What is skipped if the tile is found, in program order. The last one makes the tile.
  llvm::SmallVector<mlir::Operation *> steps;
  /// The memory of the tile.
  mlir::bufferization::AllocTensorOp allocation;
  llvm::SmallVector<mlir::Value> key;
  tw::ReadOp load;
  /// How many tiles a thread keeps, and the room for each.
  int64_t slots, slotBytes;
};

struct KeepPlan {
  static KeepPlan make(mlir::scf::ForOp programs, const Tuning &tuning);

  llvm::SmallVector<KeptOperand> operands;
  /// Whether programs should count y fastest, so that those that share tiles follow each other.
  bool runsAlongY = false;
};

} // namespace tilewright
