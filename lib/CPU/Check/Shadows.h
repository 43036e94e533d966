// As in a sanitizer, a shadow travels with a value at run time, and has an `i32` for each of its
// lanes. It says which argument a pointer comes from, or which undefined value a number depends
// on.

#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

class Shadows {
public:
  using Source = llvm::function_ref<mlir::Value(Emitter &, mlir::Value)>;

  /// Gives a shadow to each result and block argument of an `scf` operation that `needsOne`.
  /// Those operations are replaced. Until `connect`, the shadows carry zeros.
  Shadows(mlir::Operation *root, llvm::function_ref<bool(mlir::Value)> needsOne);

  /// Sends the shadow that `source` gives along with each value that enters one of those.
  void connect(Source source);

  /// Null if there is none.
  mlir::Value of(mlir::Value value) const { return known.lookup(value); }
  void set(mlir::Value value, mlir::Value shadow) { known[value] = shadow; }

  /// Gives shadows to the results of `op`, which moves the lanes of its first `moved` operands.
  void mirror(mlir::Operation *op, unsigned moved, Source source);

  static mlir::Type typeFor(mlir::Value value);

private:
  void widen(mlir::Operation *op, llvm::ArrayRef<unsigned> entries,
             llvm::ArrayRef<unsigned> results);
  void widen(mlir::Block &block, unsigned first, llvm::ArrayRef<unsigned> slots);
  void pass(mlir::Operation *user, unsigned first, llvm::ArrayRef<unsigned> slots);

  /// Operand `to` of `user` is to be the shadow of its operand `from`.
  struct Passage {
    mlir::Operation *user;
    unsigned from, to;
  };
  llvm::SmallVector<Passage> passages;
  llvm::DenseMap<mlir::Value, mlir::Value> known;
};

} // namespace tilewright
