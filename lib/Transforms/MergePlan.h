// Whether neighbouring programs can run as one, and what each value then becomes.
//
// Take an attention kernel whose programs each have 16 rows of queries, and whose neighbours along
// one axis of the grid walk the same keys. Merged, four of them have one block of 64 rows: each
// value that differs between them is *stacked* along its rows, and the keys are loaded once.
//
// Which programs walk the same keys may show only at run time, as when a search finds a program's
// sequence. The results of such searches and divisions are the *keys* of the plan. Programs are
// merged only if they agree on all keys, and on the branches that lead to the loops.
//
// Members may need different iterations, and different masks at their ends. If so, each loop is
// first split. Its main part runs for all members *together*. Its head and tail run *apart*: for
// one member after another, each changing only its own rows.

#pragma once

#include "Dialect/TT/Ops.h"
#include "Transforms/SplitLoop.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// How a merged program holds a value. Member m has the m-th share of `axis`, which is either one
/// of the value's own or a new one. Without an axis the value is held once, as it is.
struct Stacking {
  int axis = -1;
  bool isNewAxis = false;

  bool isPlain() const { return axis < 0; }
  bool operator==(const Stacking &) const = default;
};

inline bool isAssumption(mlir::Operation *op) {
  return op->getName().getStringRef() == "llvm.intr.assume";
}

struct MergePlan {
  /// Splits the loops of `kernel`, which must have no branches but `scf.if`. That is right whether
  /// or not a plan comes of it. Gives the reason if none does.
  llvm::StringRef make(tt::FuncOp kernel, int gridAxis, int64_t mergedRows,
                       llvm::function_ref<bool(mlir::Operation *)> mayUnmask);

  /// How `op` needs each operand, to give its results as `stacking`. Fails if it cannot.
  mlir::FailureOr<llvm::SmallVector<Stacking>> operandsFor(mlir::Operation *op,
                                                           Stacking stacking) const;

  /// The loop that runs apart and holds `value`, or null.
  mlir::scf::ForOp loopApartOf(mlir::Value value) const;

  int gridAxis = 0;
  /// A member has `rows` rows.
  int64_t rows = 0, members = 0;
  /// It holds the loops, and after them the stores.
  mlir::Block *block = nullptr;
  llvm::SmallVector<LoopSplit::Parts> loops;
  llvm::SmallVector<std::pair<tt::StoreOp, Stacking>> stores;
  llvm::SetVector<mlir::Value> keys;
  /// What differs between any neighbours, and what still does between those that are merged.
  llvm::DenseSet<mlir::Value> unequal, varying;
  /// The loads by which a program learns whether a neighbour can be merged with it.
  llvm::SmallVector<tt::LoadOp> probes;
  /// The forms in which each value is needed.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Stacking, 1>> needs;

private:
  llvm::StringRef findBlock(tt::FuncOp kernel, llvm::SetVector<mlir::Operation *> &dotLoops);
  llvm::DenseSet<mlir::Value> spread(tt::FuncOp kernel, bool stopsAtKeys) const;
  bool findKeys(tt::FuncOp kernel);
  bool isRecomputable(mlir::Value value, const llvm::DenseSet<mlir::Value> &differing,
                      llvm::SmallVectorImpl<tt::LoadOp> *loads = nullptr) const;
  bool need(mlir::Value value, Stacking stacking);
};

} // namespace tilewright
