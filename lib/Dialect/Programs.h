// How passes recognize the loop that `--tw-loop-over-programs` adds.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

inline constexpr llvm::StringLiteral kProgramsAttribute = "tw.programs";

inline bool isProgramLoop(mlir::Operation *op) { return op->hasAttr(kProgramsAttribute); }

/// The block that one program runs: the body of the loop, or of `kernel` if it has none yet.
inline mlir::Block &programOf(mlir::func::FuncOp kernel) {
  for (mlir::scf::ForOp loop : kernel.getOps<mlir::scf::ForOp>())
    if (isProgramLoop(loop))
      return *loop.getBody();
  return kernel.front();
}

} // namespace tilewright
