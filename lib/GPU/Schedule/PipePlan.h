// Whether a kernel's loops around `dot` can be split into a producer and a consumer.
//
// Both partitions run a copy of the same *span*: the operations from the first such loop to the
// last. The producer keeps what leads to the addresses of the loops' loads, and copies their blocks
// into pipes. The consumer keeps the rest, and reads the pipes in place of memory:
//
//     for n in range(blocks):     for n in range(blocks):     for n in range(blocks):
//         k = load(keys + n)          acquire(K)                  wait(K)
//         s = dot(q, k)               copy(keys + n, K)           s = dot(q, K)
//         ...                         commit(K)                   release(K)
//                                                                 ...
//
// Nothing may be written before the span ends. So it does not matter when a load runs, nor how
// often, and both partitions take the same branches.

#pragma once

#include "GPU/Specialize/SpecializeIndices.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::nvidia {

/// The operations that some values need, and the values. A loop or a branch may be needed for only
/// some of its results.
struct Slice {
  llvm::DenseSet<mlir::Operation *> operations;
  llvm::DenseSet<mlir::Value> values;
};

struct PipePlan {
  /// A load whose block goes through shared memory, where its contiguous axis is the last.
  struct Field {
    tt::LoadOp load;
    bool isTransposed;

    mlir::RankedTensorType slotType() const;
  };

  /// The loads that share a slot. The consumer holds it from before `first` to after `last`.
  struct Transfer {
    llvm::SmallVector<Field, 2> fields;
    mlir::Operation *first, *last;
  };

  /// The body of a loop, or of a branch in one, that holds `dot`s. Bodies whose transfers have the
  /// same types share a *ring*: one pipe for each transfer, and one cursor.
  struct Body {
    llvm::SmallVector<Transfer, 2> transfers;
    size_t ring;
  };

  /// `kernel` must have no branches but `scf.if`. Gives the reason if no plan comes of it.
  llvm::StringRef make(tt::FuncOp kernel, const SpecializeOptions &options);

  bool isInSpan(mlir::Operation *op) const;
  /// The values of the span that are used after it.
  llvm::SmallVector<mlir::Value> results() const;

  /// The ends of the span, which are in one block.
  mlir::Operation *first = nullptr, *last = nullptr;
  llvm::MapVector<mlir::Block *, Body> bodies;
  /// The first body of each ring.
  llvm::SmallVector<mlir::Block *> rings;
  /// The operands that are loaded once before the span, as attention's queries are.
  llvm::SmallVector<Field, 1> invariants;
  Slice producer, consumer;

private:
  llvm::StringRef findSpan(tt::FuncOp kernel, llvm::ArrayRef<mlir::scf::ForOp> dotLoops);
  llvm::StringRef addLoop(mlir::scf::ForOp loop, const AxisInfo &proven,
                          const SpecializeOptions &options);
  void need(Slice &slice, mlir::Value value);
  void need(Slice &slice, mlir::Operation *op);
  llvm::StringRef objectionToProducer() const;

  llvm::DenseSet<mlir::Operation *> piped;
};

} // namespace tilewright::nvidia
