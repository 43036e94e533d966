#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

#include <optional>

namespace tilewright::nvidia {

constexpr int64_t kWidestAccessBytes = 16;

/// What holds along one axis. Each figure is a power of two.
struct AxisFacts {
  /// Aligned runs of this length count up by one.
  int64_t contiguity = 1;
  /// This divides the first value of each such run; of a pointer, its address.
  int64_t divisibility = 1;
  /// Aligned runs of this length hold one value.
  int64_t constancy = 1;

  bool operator==(const AxisFacts &) const = default;
};

struct ValueFacts {
  /// A scalar counts as one axis of size 1.
  llvm::SmallVector<AxisFacts, 2> axes;
  std::optional<int64_t> constant;

  bool operator==(const ValueFacts &) const = default;
};

/// A forecast of what Triton's analysis of this name will conclude, and so of how wide it will
/// make each memory access. It serves costs only: nothing may be rewritten on its word.
class AxisInfo {
public:
  /// Each of `assumedDivisors` overrides what a kernel argument declares.
  explicit AxisInfo(mlir::Operation *function,
                    const llvm::DenseMap<mlir::Value, int64_t> &assumedDivisors =
                        llvm::DenseMap<mlir::Value, int64_t>());

  ValueFacts of(mlir::Value value) const;

  /// How many neighbours along `axis` one instruction can access. `mask` may be null.
  int64_t vectorWidth(mlir::Value pointers, mlir::Value mask, unsigned axis) const;

private:
  void visit(mlir::Region &region);
  void visit(mlir::Operation *op);
  ValueFacts transfer(mlir::Operation *op) const;
  void assign(mlir::ValueRange targets, mlir::ValueRange sources);
  bool merge(mlir::ValueRange targets, mlir::ValueRange sources);

  llvm::DenseMap<mlir::Value, ValueFacts> facts;
};

} // namespace tilewright::nvidia
