#pragma once

#include "CPU/Vectorize/Strip.h"
#include "Dialect/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// See `--tw-vectorize-strips`. The rest of this file is its parts.
mlir::LogicalResult vectorize(mlir::func::FuncOp kernel, const Target &target);

/// Emits the loops that do the work of `strip`.
void emitStrip(Emitter &b, Strip &strip, const Target &target);

/// Replaces one tile on buffers by straight-line code. `op` has one lane along every axis that its
/// `TransposedAxes` does not describe.
void vectorizeTranspose(mlir::linalg::TransposeOp op, const Target &target);

/// Tells `tilewright explain` what was emitted for each access that `--tw-explain-loops` marked.
class AccessRemarks {
public:
  /// To be called when `strip` has been emitted, and before it is erased.
  void collect(Strip &strip);
  /// Emits one remark for each access, which covers all the versions that tiling made of it.
  void emit();

private:
  struct Remark {
    mlir::Location location;
    /// The general version comes last. One for tiles inside their tensors may come before it.
    llvm::StringRef firstVerdict, verdict = {};
    std::string text = {};
  };
  llvm::MapVector<mlir::Attribute, Remark> remarks;
};

} // namespace tilewright
