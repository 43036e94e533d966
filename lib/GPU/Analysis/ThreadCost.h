#pragma once

#include "Dialect/Diagnostics.h"
#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Target/Architecture.h"

namespace tilewright::nvidia {

/// A rough count of one thread's instructions in TTIR, where there are no layouts yet.
class ThreadCost {
public:
  ThreadCost(const AxisInfo &axes, unsigned warps, const Tuning &tuning)
      : axes(axes), warps(warps), tuning(tuning) {}

  /// How often a thread performs `op`, for all its lanes and iterations.
  double runsOf(mlir::Operation *op) const;

  /// Of all that `kernel` does, with its bytes counted as the instructions that take as long.
  double totalOf(mlir::Operation *kernel) const;

  /// How many neighbours one instruction of `access` moves, if `facts` hold. 1 for a scalar.
  int64_t widthOf(mlir::Operation *access, const AxisInfo &facts) const;

  /// The most of that width which pays, if a reduction along another axis follows each `access`.
  int64_t paidWidthOf(mlir::Operation *access, const AxisInfo &facts) const;

  /// Whether `load` is wide enough for Triton to copy it to shared memory ahead of its use.
  bool canBeCopied(mlir::Operation *load, const AxisInfo &facts) const;

  /// What `access` saves if `better` holds in place of what is known now.
  double savingOf(mlir::Operation *access, const AxisInfo &better) const;

private:
  const AxisInfo &axes;
  unsigned warps;
  const Tuning &tuning;
};

/// An estimate without a change and with it. In a remark it reads " (cost A -> B)".
struct CostChange {
  double before = 0, after = 0;

  std::string text() const;
  Field field() const;
  friend mlir::Diagnostic &operator<<(mlir::Diagnostic &remark, const CostChange &cost) {
    return remark << " (" + cost.text() + ")" << cost.field();
  }
};

inline Field verdict(bool isChosen) { return {"verdict", isChosen ? "chosen" : "vetoed"}; }

} // namespace tilewright::nvidia
