#pragma once

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tilewright {

inline constexpr auto isAtomic =
    llvm::IsaPred<mlir::LLVM::AtomicRMWOp, mlir::LLVM::AtomicCmpXchgOp>;

/// Volatile and atomic access to one element, or to an aligned vector of floats that one swap can
/// hold. Memory has it as an integer of whole bytes, since LLVM lacks some of Triton's floats.
class AtomicRef {
public:
  using Ordering = mlir::LLVM::AtomicOrdering;
  using Value = mlir::Value;

  AtomicRef(Emitter &b, Value address, mlir::Type type);

  Value readVolatile() { return decode(readBits()); }
  /// These give the old value. No lock may stand in for an addition that `isVolatile`.
  Value update(tt::RMWOp operation, Value value, Ordering ordering, bool isVolatile = false);
  Value compareAndSwap(Value expected, Value value, Ordering ordering);

private:
  Value encode(Value value);
  Value decode(Value stored);
  Value readBits();
  Value swapBits(Value expected, Value value, Ordering ordering);
  Value addBySwapping(Value value, Ordering ordering);

  Emitter &b;
  mlir::Type type, bits;
  Value pointer;
};

} // namespace tilewright
