// Small facts about Triton's values and operations that several passes need.

#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright::nvidia {

/// The bytes that one number or pointer of `type` takes in memory.
int64_t bytesOf(mlir::Type type);

/// An integer quotient or remainder.
bool isDivision(mlir::Operation *op);

/// The mask of a load, store or atomic, or null. Its pointers are its first operand.
mlir::Value maskOf(mlir::Operation *access);

/// The values among which a select, a branch or a loop chooses `value`.
llvm::SmallVector<mlir::Value> alternativesOf(mlir::Value value);

/// The instructions that a thread needs for one element of an elementwise operation.
double instructionsFor(mlir::Operation *op);

/// The 32-bit registers that one element of `type` takes.
double wordsOf(mlir::Type type);

} // namespace tilewright::nvidia
