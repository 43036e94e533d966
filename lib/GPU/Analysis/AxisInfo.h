// Triton decides how wide an access is, and which lanes share one computation, from three figures
// for each axis of a value. In `8 9 10 11 | 20 21 22 23`, groups of 4 count up (the contiguity),
// and 4 divides the first of each (the divisibility).
//
// Some of Triton's rules for these figures are unsound. It takes `1000 - (0 1 2 3)` for multiples
// of 8, and `(-4 -3 -2 -1) % 4` for a run. It also believes every hint. So this analysis has two
// sets of rules: what Triton may claim, and what we can prove.

#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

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

/// What is true of some launches, beyond what the IR says.
struct Assumptions {
  /// Kernel arguments, each with a power of two that divides it.
  llvm::MapVector<mlir::Value, int64_t> divisors;
  /// Comparisons that hold in every lane. They count only in the masks of accesses.
  llvm::SetVector<mlir::Value> trueComparisons;
  /// Signed divisions whose dividends are not negative.
  llvm::SetVector<mlir::Operation *> naturalDivisions;
  /// No buffer that the kernel writes is reached through two arguments.
  bool areArgumentsDisjoint = false;
};

/// Whether a mask that `op` gives holds in every lane if its operands do.
bool isConjunction(mlir::Operation *op);

class AxisInfo {
public:
  enum class Rules : uint8_t {
    /// The most that any supported Triton concludes, rightly or not.
    Claimed,
    /// What is true. Hints are ignored.
    Proven,
  };

  explicit AxisInfo(mlir::Operation *function, Assumptions assumed = {},
                    Rules rules = Rules::Claimed);

  ValueFacts of(mlir::Value value) const;

  /// How many neighbours along `axis` one instruction of a tensor `access` can move.
  int64_t vectorWidth(mlir::Operation *access, unsigned axis) const;

private:
  void visit(mlir::Region &region);
  void visit(mlir::Operation *op);
  ValueFacts transfer(mlir::Operation *op) const;
  ValueFacts reshape(mlir::Operation *op) const;
  ValueFacts elementwise(mlir::Operation *op) const;
  AxisFacts binary(mlir::Operation *op, AxisFacts a, AxisFacts b, std::optional<int64_t> constant,
                   int64_t size) const;
  AxisFacts either(AxisFacts a, AxisFacts b, mlir::Value value) const;
  int64_t maskConstancy(mlir::Value mask, unsigned axis) const;
  void assign(mlir::ValueRange targets, mlir::ValueRange sources);
  bool merge(mlir::ValueRange targets, mlir::ValueRange sources);

  Assumptions assumed;
  bool isProof;
  llvm::DenseMap<mlir::Value, ValueFacts> facts;
};

} // namespace tilewright::nvidia
