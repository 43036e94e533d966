#pragma once

#include "CPU/Memory/Scratch.h"
#include "Check/CheckAbi.h"

namespace tilewright {

/// The operands of a load, store or atomic.
struct MemoryOperands {
  check::Action action;
  mlir::Value pointers;
  /// Null if all lanes are live.
  mlir::Value mask = {};
  /// What is written or compared.
  llvm::SmallVector<mlir::Value, 2> values = {};

  static std::optional<MemoryOperands> of(mlir::Operation *op);
};

/// By one lane.
int64_t accessedBytes(mlir::Value pointers);

/// A kernel's calls of the checker, and the table of sites that they refer to.
class Probes {
public:
  /// Adds the checker to the kernel's parameters.
  Probes(tt::FuncOp kernel, uint32_t checks, uint32_t accesses);

  /// Fills in the place of `op` and the `shape` of its lanes. Gives the number of the site.
  uint32_t addSite(check::Site site, mlir::Operation *op, llvm::ArrayRef<int64_t> shape);

  /// Calls `function` with the program, the site and `arguments`, and stops unless it agrees.
  void ask(Emitter &b, llvm::StringRef function, uint32_t site, mlir::ValueRange arguments);

  /// Emits the table, and the call that starts a program.
  void finish();

  Scratch scratch;

private:
  tt::FuncOp kernel;
  mlir::Value program, checker;
  /// Holds the place where a program starts.
  mlir::Operation *start;
  check::Sites header;
  llvm::SmallVector<check::Site> sites;
  /// What the sites' offsets point to. Until `finish` they count from its start.
  std::string pool;
};

} // namespace tilewright
