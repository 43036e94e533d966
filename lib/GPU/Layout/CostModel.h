#pragma once

#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Layout/AddressGuess.h"
#include "GPU/Layout/Graph.h"
#include "GPU/Target/Architecture.h"

namespace tilewright::nvidia {

/// What one program does to perform a load, a store or an atomic.
struct Transactions {
  /// Elements that a thread accesses with one instruction.
  unsigned width = 1;
  /// Warp-wide instructions, and the 128-byte lines and 32-byte sectors that they touch, each
  /// instruction counted alone.
  double instructions = 0, lines = 0, sectors = 0;
  /// The sectors if the shortest stride, which may be a guess, were just two elements.
  double sectorsIfDense = 0;
  /// Of the instructions, those that need an address of their own.
  double addresses = 0;
};

/// Counts the work of one program.
class CostModel {
public:
  /// `triton` is the minor version of the one that lowers the result.
  CostModel(Graph &graph, unsigned warps, const Tuning &tuning, unsigned triton);

  double costOf(const Work &work) const { return work.cost(tuning.prices); }

  /// Running `node` once in `layout`, when only one of each `stride` neighbours is used.
  Work ofNode(const Node &node, const Encoding *layout, unsigned stride);

  /// Empty if no element leaves its thread.
  std::optional<Work> ofConversion(const Tensor &tensor, const Encoding *from, const Encoding *to);

  /// What `node` does in any layout, since its bytes must come from or go to memory.
  Work floorOf(const Node &node);

  Work ofScalar(mlir::Operation *op) const;

  Transactions transactionsOf(const Node &access, const Encoding *layout);

  /// Whether a thread holds several elements of `type`, unlike of most results of a reduction.
  bool isTile(mlir::RankedTensorType type) const;

  const Tuning &tuning;

private:
  Work ofReduction(const Node &node, const LinearLayout &layout) const;
  Work ofScan(const Node &node, const LinearLayout &layout) const;
  Work ofAccess(const Node &node, const Encoding *layout);
  uint32_t constantBits(mlir::Value tensor) const;

  Graph &graph;
  double warps;
  unsigned triton;
  AxisInfo axes;
  AddressGuess addresses;
  /// By node: the work for one element, and the bits of an index on which no result depends.
  std::vector<std::pair<Work, uint32_t>> arithmetic;
  llvm::DenseMap<std::pair<const Node *, const Encoding *>, Transactions> transactions;
};

} // namespace tilewright::nvidia
