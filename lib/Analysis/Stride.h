// How a value changes from lane to lane.
//
// A block's lanes form a grid, and the analysis describes one axis of it at a time: what happens
// to a value when that axis steps by one and the others stand still. For
//
//     x + (row % M)[:, None] * pitch + col[None, :]
//
// the byte address has a stride of 4 along axis 1, unless the 32-bit sum wraps, and along axis 0
// a stride that only run time knows, between the places where `row % M` starts over.
//
// Starts are not represented: a rewrite that needs one evaluates the expression at that lane.
// Opaque is always a correct answer.

#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

#include <optional>

namespace tilewright {

struct LaneTerm {
  /// How far `start + lane * stride`, in the wrapping arithmetic of the value's type, holds.
  /// Each level is weaker than the one before.
  enum class Holds : uint8_t {
    Always,
    /// Over the whole axis, if no narrower value that it was extended from wraps there.
    UnlessWrapped,
    /// Over runs of lanes that end where a comparison flips or a quotient changes. Where a clamp
    /// or select has sides of different strides, only on the side whose stride is not 0.
    InRuns,
    Never,
  };

  Holds holds = Holds::Never;
  /// Empty if only run time knows it.
  std::optional<int64_t> stride;

  static LaneTerm opaque() { return {}; }
  static LaneTerm uniform() { return {Holds::Always, 0}; }

  bool isOpaque() const { return holds == Holds::Never; }
  /// One value in each run. This applies to floats and masks too.
  bool isFlat() const { return !isOpaque() && stride == 0; }
  /// One value along the whole axis.
  bool isUniform() const { return holds == Holds::Always && stride == 0; }

  bool operator==(const LaneTerm &) const = default;
};

/// Answers for the results of `linalg.generic`, and for the scalars in its body, whose axes are
/// its loops. It looks through operands to their producers. Answers are cached, so an instance
/// must not outlive the values that it was asked about.
class StrideAnalysis {
public:
  LaneTerm along(mlir::Value value, unsigned axis);

private:
  LaneTerm ofTensor(mlir::Value tensor, unsigned axis);
  LaneTerm ofArgument(mlir::BlockArgument argument, unsigned axis);
  LaneTerm ofOperation(mlir::Operation *op, unsigned axis);

  llvm::DenseMap<std::pair<mlir::Value, unsigned>, LaneTerm> known;
};

/// An operation that gives the quotient or remainder of its first operand, perhaps spelled as a
/// shift or a bit mask.
struct Division {
  bool isRemainder;
  bool isSigned;
  /// Empty if the second operand is the divisor, and no constant.
  std::optional<int64_t> divisor;

  static std::optional<Division> match(mlir::Operation *op);
};

} // namespace tilewright
