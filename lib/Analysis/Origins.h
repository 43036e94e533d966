// Where a value comes from, through loops, branches and selects.

#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// One slot of an `scf.for`, `scf.while` or `scf.if`: the operands that enter it, and the values as
/// which they come out. A branch has no `argument`, and the first region of a `while` no `result`.
struct Join {
  mlir::Operation *op;
  llvm::SmallVector<mlir::OpOperand *, 2> inputs;
  mlir::Value argument, result;

  /// The slot whose argument or result `value` is.
  static std::optional<Join> of(mlir::Value value);
};

/// The loop whose induction variable `value` is, or null. Despite its name,
/// `scf::getForInductionVarOwner` also gives the loop of a carried value.
mlir::scf::ForOp loopCountedBy(mlir::Value value);

/// The results of `op`, and the arguments of its regions.
llvm::SmallVector<mlir::Value> valuesDefinedBy(mlir::Operation *op);

/// The values that control flow may pass on as `value`; none if `value` is computed.
llvm::SmallVector<mlir::Value> forwardedFrom(mlir::Value value);

/// One step back from a value. Giving nothing ends the search there.
using Sources = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value)>;

/// `roots`, and then all that they come from by steps of `sourcesOf`, the nearest first.
llvm::SetVector<mlir::Value> coneOf(mlir::ValueRange roots, Sources sourcesOf);

/// The members of the cone of `value` that come from no other, and are not poison.
llvm::SmallVector<mlir::Value> originsOf(mlir::Value value, Sources sourcesOf);

/// Every value from which `roots` are computed, through loops and branches but not through memory,
/// nor through a value that `follows` rejects.
llvm::DenseSet<mlir::Value>
backwardSliceOf(llvm::ArrayRef<mlir::Value> roots,
                llvm::function_ref<bool(mlir::Value)> follows = nullptr);

/// The step back through the operations that `isFollowed` accepts.
inline auto operandsIf(std::function<bool(mlir::Operation *)> isFollowed) {
  return [isFollowed = std::move(isFollowed)](mlir::Value value) {
    mlir::Operation *op = value.getDefiningOp();
    return llvm::SmallVector<mlir::Value>(op && isFollowed(op) ? op->getOperands()
                                                               : mlir::ValueRange());
  };
}

} // namespace tilewright
