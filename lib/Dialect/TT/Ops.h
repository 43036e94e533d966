#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/TT/Dialect.h.inc"
#include "Dialect/TT/Enums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/TT/Types.h.inc"

namespace tilewright::tt {

/// Whether `type` points to one number or one pointer.
bool isScalarPointer(mlir::Type type);

/// Whether `type` points to a whole tensor, as the result of `tl.make_block_ptr` does.
bool isBlockPointer(mlir::Type type);

/// Whether `type` is a pointer of either kind, or a tensor of pointers.
bool holdsPointers(mlir::Type type);

/// What a load through a pointer, a tensor of pointers or a block pointer gives.
mlir::Type getPointeeType(mlir::Type type);

/// `i1`, or a tensor of `i1` with the shape and encoding of `type`.
mlir::Type getI1SameShape(mlir::Type type);

/// The pointer to one element of a block pointer's tensor.
mlir::Type getBlockBaseType(mlir::Type blockPointer);

/// Whether `op` only repeats or moves the lanes of its one tensor.
bool rearrangesLanes(mlir::Operation *op);

/// Whether `op` is a load, a store or an atomic. Its pointers are then its first operand.
bool isAccess(mlir::Operation *op);

/// Null if `op` is no access, or has no mask.
mlir::Value maskOf(mlir::Operation *op);

} // namespace tilewright::tt

#define GET_OP_CLASSES
#include "Dialect/TT/Ops.h.inc"
