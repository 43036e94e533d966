// Triton's GPU operations, which are opaque to us, by name.

#pragma once

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"

namespace tilewright::nvidia {

inline bool isNamed(mlir::Operation *op, llvm::StringRef name) {
  return op && op->getName().getStringRef() == name;
}

inline bool isWgmma(mlir::Operation *op) { return isNamed(op, "ttng.warp_group_dot"); }

inline bool isDot(mlir::Operation *op) { return isWgmma(op) || llvm::isa<tt::DotOp>(op); }

/// The operand of a `wgmma` that it adds to.
constexpr unsigned kAccumulator = 2;

inline bool isAccumulatorOfWgmma(mlir::OpOperand &use) {
  return isWgmma(use.getOwner()) && use.getOperandNumber() == kAccumulator;
}

mlir::Operation *createForeign(Emitter &b, llvm::StringRef name, mlir::ValueRange operands = {},
                               mlir::TypeRange results = {},
                               llvm::ArrayRef<mlir::NamedAttribute> attributes = {});

/// An integer or Boolean property of `op`; 0 if it is absent.
int64_t propertyOf(mlir::Operation *op, llvm::StringRef name);
void setProperty(mlir::Operation *op, llvm::StringRef name, mlir::Attribute value);

/// Runs PTX, in a scope of its own, for each lane of the `operands`: `$1`, `$2` and so on.
/// `$0` is the result, an `i32` unless another type is given.
mlir::Value runPtx(Emitter &b, const llvm::Twine &code, mlir::ValueRange operands,
                   mlir::Type result = {});

/// The same value, of which Triton and LLVM know nothing. It costs nothing, since ptxas sees it.
mlir::Value moveInPtx(Emitter &b, mlir::Value value);

/// Runs PTX without effects on `count` 32-bit elements of a thread at once. The results are its
/// first operands, and the elements of `block` follow.
mlir::Value mapWithPtx(Emitter &b, llvm::StringRef code, mlir::Value block, int64_t count);

/// The warps of the TTGIR module that is or holds `op`. 0 if it has no layouts yet.
int64_t warpsOfModule(mlir::Operation *op);

/// A thread's even share of a block of TTGIR. 0 for a scalar.
int64_t elementsPerThread(mlir::Value block);

/// Waits for all warps of the partition.
void syncWarps(Emitter &b);

/// Orders this thread's accesses to shared memory before later ones of TMA and `wgmma`.
void fenceAsyncProxy(Emitter &b);

} // namespace tilewright::nvidia
