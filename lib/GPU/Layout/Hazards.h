#pragma once

#include "GPU/Layout/Assignment.h"

namespace tilewright::nvidia {

/// Where a layout, which should mean nothing, shows in a kernel's results. `Ordering` sees to the
/// order of accesses.
class Hazards {
public:
  explicit Hazards(Graph &graph);

  /// Why `node` may not have its layout in `assignment`, or empty.
  llvm::StringRef objection(const Node &node, const Assignment &assignment) const;

private:
  bool changesFusion(const Node &user, const Input &input, const Assignment &assignment) const;
  bool exceedsProof(const Node &access, const Encoding *layout) const;

  Graph &graph;
  AxisInfo claimed, proven;
  /// The nodes that must keep the layout that they came with, and why.
  llvm::DenseMap<const Node *, llvm::StringRef> frozen;
};

} // namespace tilewright::nvidia
