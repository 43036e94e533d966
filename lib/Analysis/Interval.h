#pragma once

#include "mlir/IR/Operation.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace tilewright {

/// Proven bounds on integers, and on every lane of an integer tensor, given some assumptions.
/// Arithmetic is bounded by MLIR's own rules, which account for wrapping. What comes from memory
/// or around a loop is unbounded.
class IntervalAnalysis {
public:
  void assume(mlir::Value value, const mlir::ConstantIntRanges &range);

  /// Bounds all that `block` defines. Values from outside it are bounded on demand.
  void analyze(mlir::Block &block);

  /// `value` must hold integers.
  mlir::ConstantIntRanges of(mlir::Value value);

  /// Whether `value`, read as signed, lies in [low, high].
  bool isWithin(mlir::Value value, int64_t low, int64_t high);

private:
  mlir::ConstantIntRanges compute(mlir::Value value);

  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> known;
};

/// Whether `value` is never negative, if no loop's counter overflows.
bool isNonNegative(mlir::Value value);

} // namespace tilewright
