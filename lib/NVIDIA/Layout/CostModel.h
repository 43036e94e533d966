#pragma once

#include "NVIDIA/AxisInfo.h"
#include "NVIDIA/Layout/AddressGuess.h"
#include "NVIDIA/Layout/Graph.h"

namespace tilewright::nvidia {

/// What one program does to perform a load, a store or an atomic.
struct Traffic {
  /// Elements that a thread accesses with one instruction.
  unsigned width = 1;
  /// Warp-wide instructions, and the 128-byte lines and 32-byte sectors that they touch, each
  /// instruction counted alone.
  double instructions = 0, lines = 0, sectors = 0;
};

/// Prices what one program does, in issue slots: the time that a multiprocessor takes to issue
/// one instruction of one warp. Other units count by how long they are kept busy.
class CostModel {
public:
  CostModel(Graph &graph, unsigned warps);

  /// Running `node` once in `layout`, when only one of each `stride` neighbours is used.
  double ofNode(const Node &node, const Encoding *layout, unsigned stride);

  double ofConversion(const Tensor &tensor, const Encoding *from, const Encoding *to);

  /// What `node` costs in any layout, since its bytes must come from or go to memory.
  double floorOf(const Node &node);

  Traffic trafficOf(const Node &access, const Encoding *layout);

private:
  double ofReduction(const Node &node, const LinearLayout &layout) const;
  double ofScan(const Node &node, const LinearLayout &layout) const;
  double ofSharedStore(const Node &node, const LinearLayout &layout) const;
  uint32_t constantBits(mlir::Value tensor) const;

  Graph &graph;
  double warps;
  AxisInfo axes;
  AddressGuess addresses;
  /// By node: the slots for one element, and the bits of an index on which no result depends.
  std::vector<std::pair<double, uint32_t>> arithmetic;
  llvm::DenseMap<std::pair<const Node *, const Encoding *>, Traffic> traffic;
};

} // namespace tilewright::nvidia
