#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace tilewright::nvidia {

class AxisInfo;

/// Guesses the addresses in a tensor of pointers, by running its arithmetic on a few elements: the
/// first, and those whose row-major index is a power of two. Other elements follow by addition,
/// which is exact for strides and close for quotients and remainders.
///
/// What only run time knows gets a typical value: a size or stride of a few hundred, indices from
/// memory that ascend, a clamp that does not bite. Such guesses serve costs only.
class AddressGuess {
public:
  /// Element 0 of a value, then elements 1, 2, 4 and so on.
  using Samples = llvm::SmallVector<double, 16>;

  AddressGuess(mlir::Operation *function, const AxisInfo &axes);

  Samples of(mlir::Value value) const;

  /// The share of lanes in which `mask` is true. It may be null.
  double densityOf(mlir::Value mask) const;

  /// The index bits that decide `mask`, where it tests a remainder. It may be null.
  uint32_t decidingBits(mlir::Value mask) const;

  /// The value at a row-major index.
  static int64_t at(const Samples &samples, uint32_t element);

private:
  Samples evaluate(mlir::Operation *op) const;
  void guessDensity(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Samples> samples;
  llvm::DenseMap<mlir::Value, double> densities;
  llvm::DenseSet<mlir::Value> fromMemory;
};

} // namespace tilewright::nvidia
