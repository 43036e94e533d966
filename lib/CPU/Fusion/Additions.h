// Recognizes the generic of an `atomic_add` of floats whose old values are unused.

#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// One lane's part of an atomic addition.
struct Addition {
  mlir::Value address, amount, mask;
};

/// The addition that is all that `op` does, straight from its operands; or else null.
mlir::LLVM::AtomicRMWOp soleAddition(mlir::linalg::GenericOp op);

/// The `i64` address of a `soleAddition`.
mlir::Value addressUpdatedBy(mlir::LLVM::AtomicRMWOp update);

/// The values of `update`, which is all that `op` does.
Addition additionOf(Emitter &b, mlir::linalg::GenericOp op, mlir::LLVM::AtomicRMWOp update);

} // namespace tilewright
