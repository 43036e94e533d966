// What Triton's values and operations take in bytes, registers and instructions.

#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright::nvidia {

/// The bytes that one number or pointer of `type` takes in memory.
int64_t bytesOf(mlir::Type type);

/// The bytes of what a pointer, or each of a tensor of them, points to.
int64_t pointeeBytes(mlir::Value pointers);

/// The instructions that a thread needs for one element of an elementwise operation.
double instructionsFor(mlir::Operation *op);

/// The 32-bit registers that one element of `type` takes.
double wordsOf(mlir::Type type);

} // namespace tilewright::nvidia
