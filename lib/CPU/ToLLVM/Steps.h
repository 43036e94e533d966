// The steps of `lowerToLlvm`, in order.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Replaces every `memref` by the address of its first element. Shapes and strides are static, so
/// MLIR's descriptors would only be work for the optimizer.
void replaceBuffersWithAddresses(mlir::func::FuncOp kernel);

/// Turns a kernel into the `KernelEntry` that runs a range of its programs.
void wrapInProgramLoop(mlir::func::FuncOp kernel, int64_t scratchBytes);

/// Lowers `tw.print`, `tw.assert`, `tw.fail`, `tw.poll` and the marks of waiting loops to calls of
/// the runtime. Most may return, so `entry` must be free of structured control flow.
void lowerDebugging(mlir::func::FuncOp entry);

/// If `entry` is very long, moves stretches of it into new functions, which it gives. They must not
/// be inlined again. Operations of `tw` stay, since they may end the launch.
llvm::SmallVector<mlir::func::FuncOp> outlineParts(mlir::func::FuncOp entry);

} // namespace tilewright
