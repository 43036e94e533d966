#pragma once

#include "GPU/Layout/Assignment.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright::nvidia {

/// New layouts for some nodes. Null stands for recomputing, as in `Assignment`.
using Proposal = llvm::MapVector<const Node *, const Encoding *>;

/// How far a layout spreads from its seeds. It never enters a pinned node.
struct Reach {
  bool forward = true;
  /// Across conversions, and not only among nodes that now agree.
  bool conversions = true;
  bool accesses = true;
  bool reductions = true;
};

/// Gives `layout` to `seeds`, and to each node in reach the layout that then needs no conversion.
Proposal spread(const Graph &graph, const Assignment &assignment,
                llvm::ArrayRef<const Node *> seeds, const Encoding *layout, Reach reach);

/// Whether Triton 3.6 scans `layout` rightly. It aborts if a thread's run overhangs the tensor, and
/// shuffles by the wrong distance if the first lanes hold copies and later ones do not.
bool canBeScanned(const LinearLayout &layout);

/// Orders by size, then by rank, then as in the program.
bool isLarger(const Node *a, const Node *b);

/// The sets of nodes that are in reach of one another, each with its largest tensor first.
std::vector<llvm::SmallVector<const Node *>> regionsOf(const Graph &graph,
                                                       const Assignment &assignment, Reach reach);

/// The layouts that would spare `node` a conversion to or from a neighbour.
llvm::SmallVector<const Encoding *>
neighbouringLayouts(const Graph &graph, const Assignment &assignment, const Node &node);

/// Blocked layouts worth trying for `shape`: each axis fastest, each vector width, and each way
/// to share lanes and warps between that axis and the others. None replicates more than it must.
llvm::SmallVector<const Encoding *> blockedLayouts(Encodings &encodings,
                                                   llvm::ArrayRef<int64_t> shape, unsigned warps);

} // namespace tilewright::nvidia
