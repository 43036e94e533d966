#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// The memrefs through which a kernel reaches its addresses.
class Buffers {
public:
  /// Makes each of the `pointers` among the arguments of `kernel` a `memref<?xi8>`, and appends one
  /// more for addresses that do not derive from a single one of them.
  Buffers(mlir::func::FuncOp kernel, llvm::ArrayRef<unsigned> pointers);

  /// `count` elements from `address` on, or a memref of rank 0 if `count` is null.
  mlir::Value view(Emitter &b, mlir::Value address, mlir::Type element,
                   mlir::Value count = {}) const;

private:
  /// By the address at which each starts.
  llvm::DenseMap<mlir::Value, mlir::Value> buffers;
  mlir::Value fallbackBase;
};

} // namespace tilewright
