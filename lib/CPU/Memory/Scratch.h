#pragma once

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tilewright {

/// Memory that lasts as long as a program, read and written with `tt` operations.
class Scratch {
public:
  explicit Scratch(tt::FuncOp kernel);

  /// The offset of new memory.
  int64_t reserve(int64_t bytes);
  /// The offset of new memory for one value of a Triton type.
  int64_t reserve(mlir::Type type) { return reserve(bytesFor(type)); }
  static int64_t bytesFor(mlir::Type type);

  /// The `i64` address of an offset.
  mlir::Value address(Emitter &b, int64_t offset) const { return b.add(base, offset); }

  static mlir::Value load(Emitter &b, mlir::Value address, mlir::Type type);
  static void store(Emitter &b, mlir::Value address, mlir::Value value);

private:
  mlir::memref::AllocOp allocation;
  mlir::Value base;
};

} // namespace tilewright
