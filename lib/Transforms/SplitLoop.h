// Splits a loop where its masks settle.
//
// In a causal attention loop,
//
//     for n in range(0, end, 64):
//         s = tl.where(rows[:, None] >= n + columns[None, :], tl.dot(q, k), -inf)
//
// the comparison holds in every lane while `n + 63` is at most the first row. Scalar code ahead of
// the loop finds those iterations. They run in a main loop that has no such mask, and the others
// in copies of the original before and after it. Iterations keep their order. If any sum behind a
// comparison might wrap, the main loop is empty.

#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace tilewright {

/// On a product that a select used to keep apart from a sum. It must be rounded by itself, so that
/// an iteration gives the same bits in whichever loop it runs.
constexpr llvm::StringLiteral kRoundedAttr = "tw.rounded";

/// The operands of `op`, and what its regions use from outside.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);

/// Plans the split of one loop. Nothing changes until `apply`.
class LoopSplit {
public:
  /// `head` may be null. The bounds of `main` lie on the original's steps.
  struct Parts {
    mlir::scf::ForOp head, main, tail;
  };

  /// Whether the loop counts up by a constant, in 32 or 64 bits.
  static bool isCounted(mlir::scf::ForOp loop);

  /// `loop` must be counted. Only the accesses and selects that `mayUnmask` accepts lose masks.
  LoopSplit(mlir::scf::ForOp loop, llvm::function_ref<bool(mlir::Operation *)> mayUnmask);

  /// The accesses and selects that have a smaller mask, or none, in the main loop.
  llvm::ArrayRef<mlir::Operation *> unmasked() const { return users; }

  /// The original becomes the main loop. There is a head if a select needs one, or on request.
  Parts apply(bool withHead = false);

private:
  /// In iteration `t`, counted from 0, every lane lies in `[low, high] + rate * t`, provided that
  /// `isExact` holds. The three values are scalars, and the bounds have 64 bits.
  struct Bounds {
    mlir::Value low, high, isExact;
    int64_t rate = 0;
  };

  mlir::Value hoisted(mlir::Value value);
  std::optional<Bounds> boundsOf(mlir::Value value);
  std::optional<Bounds> derive(mlir::Value value);
  std::optional<Bounds> unwrapped(mlir::Value value);
  bool settle(mlir::Value mask, bool wanted, bool isSelect);
  bool settleComparison(mlir::arith::CmpIOp comparison, bool wanted, bool isSelect);
  mlir::Value remainderOf(mlir::Value mask, bool wanted);
  void unmask(mlir::Operation *user);
  void unswitch(mlir::scf::IfOp branch, Parts parts);

  mlir::scf::ForOp loop;
  /// What will stand ahead of the loop.
  mlir::Block prologue;
  Emitter b;
  mlir::IRMapping copies;
  llvm::DenseMap<mlir::Value, std::optional<Bounds>> known;
  /// Each comparison that settles, with the value that it has in the main loop.
  llvm::DenseMap<mlir::Value, bool> settled;
  llvm::SmallVector<mlir::Operation *> users;
  /// The main loop runs iterations `[begin, end)` of `trips`, if `isExact`.
  mlir::Value trips, begin, end, isExact;
  bool needsHead = false;
};

} // namespace tilewright
