// Plans what crosses control flow in place of a pointer.
//
// A join is a value that takes one of several others: an argument or result of `scf.for` or
// `scf.while`, a result of `scf.if`, or an `arith.select` that chooses whole tensors. Whatever
// those others have in common stays outside, and only the rest is carried:
//
//   p = splat(a) + range                 shift = 0
//   for ...:                     =>      for ...:
//     load(p)                              load(splat(a) + range + splat(shift))
//     p += splat(n)                        shift += n

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace tilewright {

/// What a join carries, from the least to the most.
enum class Carried {
  Itself,            ///< It never changes, or is nothing that we take apart.
  Shift,             ///< One scalar, added to every lane of a pointer or integer tensor.
  Offsets,           ///< A tensor of offsets from a scalar pointer.
  AddressAndOffsets, ///< The same, with the address of that pointer.
  Addresses,         ///< An address for each lane.
  Descriptor,        ///< A block pointer's address, shape, strides and offsets.
};

/// How a value derives from others, each of which dominates it or is the value itself.
struct Lineage {
  /// The value equals this one.
  mlir::Value same;
  /// The value is this one plus a shift that all lanes share.
  mlir::Value origin;
  /// Every lane is an offset from this scalar pointer or, if this is a join, from the address that
  /// it carries. Null if the lanes have no known common base.
  mlir::Value base;
  /// How many offsets were added to `base`, at most 2. A 64-bit offset counts as 2. Separate
  /// pointer additions do not wrap at 32 bits, so only a lone offset is sure to fit in them.
  unsigned terms = 0;
  /// A block pointer's `order`. Null if its descriptor is unknown.
  mlir::DenseI32ArrayAttr order;

  bool operator==(const Lineage &) const = default;
};

class PointerPlan {
public:
  /// Analyses everything under `root`, without changing it.
  explicit PointerPlan(mlir::Operation *root);

  Lineage lineage(mlir::Value value) const;
  Carried carried(mlir::Value join) const;

  /// If `op` only adds to or subtracts from one operand a value that all lanes share, that operand.
  mlir::OpOperand *shiftedOperand(mlir::Operation *op) const;

private:
  void visit(mlir::Region &region);
  void visit(mlir::Operation *op);
  void visitLoop(mlir::Operation *loop, mlir::ValueRange inits, mlir::ValueRange arguments);
  Lineage derive(mlir::Value result) const;
  Lineage merge(mlir::Value join, mlir::Operation *owner, llvm::ArrayRef<Lineage> incoming) const;
  void setJoin(mlir::Value join, mlir::Operation *owner, mlir::ValueRange incoming);

  llvm::DenseMap<mlir::Value, Lineage> lineages;
  llvm::DenseSet<mlir::Value> joins;
  /// Tensors whose lanes are all equal, made from scalars by shape operations and `arith`.
  llvm::DenseSet<mlir::Value> uniform;
};

} // namespace tilewright
