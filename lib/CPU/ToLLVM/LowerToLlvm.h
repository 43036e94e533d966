#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// See `--tw-lower-to-llvm`.
mlir::LogicalResult lowerToLlvm(mlir::ModuleOp module);

/// Calls the C function `name`, which is declared in the module on its first use. Gives its
/// result, or null if there is no `result` type.
mlir::Value callRuntime(Emitter &b, llvm::StringRef name, mlir::ValueRange arguments,
                        mlir::Type result = {});

// The steps of `lowerToLlvm`, in order.

/// Replaces every `memref` by the address of its first element. Shapes and strides are static, so
/// MLIR's descriptors would only be work for the optimizer.
void replaceBuffersWithAddresses(mlir::func::FuncOp kernel);

/// Gives a kernel that loops over programs the signature of the runtime's `KernelEntry`.
void adoptEntrySignature(mlir::func::FuncOp kernel, int64_t scratchBytes);

/// If `entry` is very long, moves sequences of its operations into new functions. Like `entry`,
/// each takes the launch as its last argument, and returns a status ahead of any other results.
void outlineParts(mlir::func::FuncOp entry);

/// Lowers `tw.print`, `tw.assert`, `tw.fail`, `tw.poll` and the marks of waiting loops to calls of
/// the runtime. Most of them may return, so `function` must have no structured control flow.
void lowerRuntimeOperations(mlir::func::FuncOp function);

} // namespace tilewright
