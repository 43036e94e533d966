#pragma once

#include "Dialect/TW/Ops.h"

#define GET_OP_CLASSES
#include "Dialect/TW/PipeOps.h.inc"

namespace tilewright::tw {

/// Marks a remainder whose dividend is a position in a pipe.
inline constexpr llvm::StringLiteral kPosition = "tw.position";

/// Marks a store to a slot, of a block that was just loaded from memory that nobody writes until
/// the slot has been read. It may run as a copy that lands after the commit.
inline constexpr llvm::StringLiteral kAsync = "tw.async";

/// What an acquire, commit, wait or release applies to, or the slot that a view depends on.
struct Slot {
  PipeOp pipe;
  mlir::Value stage, phase;
  /// None for the writer.
  std::optional<uint32_t> reader;

  /// None for any other operation.
  static std::optional<Slot> of(mlir::Operation *op);
};

} // namespace tilewright::tw
