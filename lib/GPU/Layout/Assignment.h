#pragma once

#include "GPU/Layout/CostModel.h"

namespace tilewright::nvidia {

struct Estimate {
  /// The work of one program, under each of `Frequency`'s assumptions.
  Work likely, least;
  /// Conversions that move data between threads, and those among them that move a tile.
  int conversions = 0, tileConversions = 0;
};

/// A layout for each node, and the cost of the whole. A change takes time in proportion to what
/// it affects, so a proposal is simulated by making it, and undone by setting the old layouts.
class Assignment {
public:
  /// Starts as the kernel came.
  Assignment(Graph &graph, CostModel &model);

  /// Null for a node that is recomputed in each layout that a user wants.
  const Encoding *layoutOf(const Node &node) const { return layouts[node.id]; }

  /// The encoding in which `tensor` is produced, or null as above.
  const Encoding *encodingOf(const Tensor &tensor) const;

  void set(const Node &node, const Encoding *layout);

  const Estimate &estimate() const { return total; }

private:
  struct Demand {
    const Encoding *encoding;
    unsigned stride;
    int users;
  };

  void add(Frequency frequency, const Work &work, int sign);
  void chargeNode(const Node &node, const Encoding *layout, unsigned stride, int sign);
  void chargeDemand(const Tensor &tensor, Demand demand, int sign);
  void demand(const Tensor &tensor, const Encoding *encoding, unsigned stride, int sign);

  Graph &graph;
  CostModel &model;
  std::vector<const Encoding *> layouts;
  std::vector<llvm::SmallVector<Demand, 2>> demands;
  Estimate total;
};

} // namespace tilewright::nvidia
