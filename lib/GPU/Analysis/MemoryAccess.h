// Which of a kernel's operations touch global memory, and which two may touch the same bytes.

#pragma once

#include "Analysis/Provenance.h"

#include "mlir/IR/Operation.h"

#include <optional>

namespace tilewright::nvidia {

/// What a TTIR kernel tells the TTGIR that is made of it: that its layouts are not the ones that
/// stock Triton would give it, and that no buffer which it writes is reached through two arguments.
constexpr llvm::StringLiteral kWidenedAttr = "tw.widened", kDisjointAttr = "tw.disjoint";

struct MemoryAccess {
  mlir::Operation *op;
  Provenance buffers;
  bool writes;
  /// It may tell another program of what came before, or wait for one, as a lock does.
  bool synchronizes;

  /// Of TTIR and TTGIR alike. What we do not know may write any buffer.
  static std::optional<MemoryAccess> of(mlir::Operation *op);

  /// Whether one may write what the other reads or writes.
  bool conflictsWith(const MemoryAccess &other, bool areArgumentsDisjoint) const;
};

/// In the order of the text.
llvm::SmallVector<MemoryAccess> memoryAccessesIn(mlir::Operation *root);

} // namespace tilewright::nvidia
