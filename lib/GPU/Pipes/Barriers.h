#pragma once

#include "GPU/Pipes/SharedMemory.h"

namespace tilewright::nvidia {

/// The mbarriers of one pipe. Each stage has one that completes when the slot is full, and one for
/// when it is empty. Every warp arrives for itself, so a partition never has to gather its warps.
class PipeBarriers {
public:
  /// The warps must be synchronized before the first step.
  PipeBarriers(Emitter &b, tw::PipeOp pipe);

  /// Emits an acquire, commit, wait or release before it. Gives its result, if it has one.
  mlir::Value lower(mlir::Operation *step) const;

  /// Makes the slot's commit wait for `bytes` more. Gives the barrier that TMA must report to.
  mlir::Value expect(mlir::Operation *copy, mlir::Value stage, int64_t bytes) const;

  /// Waits for copies that no reader has waited for, which must not outlive the program.
  void finish(Emitter &b) const;

  // A release can be owed: an `i32` that stands for it until it is paid.
  static mlir::Value nothingOwed(Emitter &b);
  mlir::Value owe(tw::ReleaseOp release) const;
  /// `b` inserts into the partition of `near`.
  static void pay(Emitter &b, mlir::Operation *near, mlir::Value owed);
  /// If the acquire or wait `step` would block, waits for all `wgmma`s and pays. Gives the debt
  /// that remains.
  mlir::Value payUnlessReady(mlir::Operation *step, mlir::Value owed) const;

private:
  enum Field : uint8_t { Full, Empty, LastCommit };

  mlir::Value index(Emitter &b, Field field, mlir::Value stage) const;
  mlir::Value address(Emitter &b, Field field, mlir::Value stage) const;
  llvm::SmallVector<mlir::Value> awaited(Emitter &b, mlir::Operation *step) const;

  int64_t capacity;
  SharedMemory words;
  bool isEverClosed, receivesCopies;
  /// With `cp.async`, each thread of the writer also arrives once its own copies have landed.
  int64_t copyingThreads = 0;
};

/// The barriers of each `tw.pipe`.
using Pipes = llvm::MapVector<mlir::Operation *, PipeBarriers>;

} // namespace tilewright::nvidia
