#pragma once

#include "NVIDIA/Layout/Assignment.h"

namespace tilewright::nvidia {

/// Where a layout, which should mean nothing, shows in a kernel's results.
class Hazards {
public:
  explicit Hazards(Graph &graph);

  /// An access that only the barrier inside a conversion keeps apart from another, or null. Such a
  /// kernel lacks a `tl.debug_barrier`, and works by luck that we must not spoil.
  mlir::Operation *accidentallyOrdered() const { return unordered; }

  /// Whether the kernel may write what `load` reads.
  bool isOverwritten(const Node &load) const { return overwritten.contains(&load); }

  /// Why `node` may not have its layout in `assignment`, or empty.
  llvm::StringRef objection(const Node &node, const Assignment &assignment) const;

private:
  bool changesFusion(const Node &user, const Input &input, const Assignment &assignment) const;

  Graph &graph;
  mlir::Operation *unordered = nullptr;
  llvm::DenseSet<const Node *> overwritten;
  /// Accesses to one buffer, which is written, that gave each element to the same thread.
  llvm::DenseMap<const Node *, llvm::SmallVector<const Node *, 2>> partners;
};

} // namespace tilewright::nvidia
