// Computes a few rows of some tensors, without the others. The computation may include one loop,
// whose carried blocks then shrink to those rows.

#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

class Slice {
public:
  /// A value, and the axis along which it is cut.
  using Part = std::pair<mlir::Value, int>;
  static constexpr int kWhole = -1;

  /// Plans to recompute `roots`, through `loop` unless that is null. Outside the loop, only the
  /// roots and integer arithmetic are recomputed, and any other tensor is read. Empty if the loop
  /// has effects, or if the rows that it carries depend on each other.
  static std::optional<Slice> of(llvm::ArrayRef<Part> roots, mlir::scf::ForOp loop = nullptr);

  /// All that the roots need.
  llvm::ArrayRef<Part> parts() const { return needed.getArrayRef(); }

  struct Emitted {
    llvm::SmallVector<mlir::Value> roots;
    mlir::scf::ForOp loop;
  };
  /// Emits `rows` rows of each root, from the index `first` on.
  Emitted emit(Emitter &b, mlir::Value first, int64_t rows) const;

private:
  class Builder;

  bool isInLoop(mlir::Value value) const;
  bool isRecomputed(Part part) const;
  /// The number of the loop's result that `value` is, or whose carried value it is.
  std::optional<unsigned> slotOf(mlir::Value value) const;
  mlir::LogicalResult addSourcesOf(Part part);

  mutable mlir::scf::ForOp loop;
  llvm::SmallVector<Part> roots;
  llvm::SetVector<Part> needed;
  /// The axis of each slot that is needed.
  llvm::MapVector<unsigned, int> slots;
};

} // namespace tilewright
