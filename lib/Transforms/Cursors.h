// A cursor is an integer's remainder by a capacity, and the parity of its quotient. Both round
// down, so that a counter may pass through negative numbers. The cursor of `i + 1` is cheap to get
// from that of `i`, and so a loop can carry it beside `i`.

#pragma once

#include "Dialect/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace tilewright {

struct Cursor {
  mlir::Value stage; // i32
  mlir::Value phase; // i1, or null if nobody needs it
};

/// Builds cursors, adding state to loops and branches. Those are invalid until `finish`.
class CursorBuilder {
public:
  /// One kind of cursor.
  struct Ring {
    int64_t capacity;
    bool hasPhase;
  };

  /// Whether `follow` gives a cursor of `value` that takes no division inside `loop`.
  static bool canFollow(mlir::Value value, mlir::Operation *loop);

  /// The cursor of `value` if no sum ever overflowed, followed through all control flow.
  Cursor follow(mlir::Value value, Ring ring);

  /// The cursor of a `value` that has a `stepIn` the loop, computed afresh on each entry.
  Cursor restart(mlir::Value value, mlir::scf::ForOp loop, Ring ring);

  /// Gives the loops and branches their new results, which replaces them.
  void finish();

private:
  Cursor &memo(mlir::Value value, Ring ring);
  Cursor advance(Emitter &b, Cursor cursor, int64_t steps, Ring ring);
  Cursor divide(Emitter &b, mlir::Value value, Ring ring);
  Cursor step(mlir::Value value, mlir::scf::ForOp loop, Ring ring,
              llvm::function_ref<Cursor(Emitter &, mlir::Value)> start);
  void shadow(mlir::Value value, Ring ring);
  Cursor addResults(mlir::Operation *op, Ring ring);

  std::map<std::tuple<void *, int64_t, bool>, Cursor> cursors;
  /// Stand-ins for the results that each operation will gain.
  llvm::MapVector<mlir::Operation *, llvm::SmallVector<mlir::Value>> promised;
};

/// What `value`, which has a `stepIn` the loop, is in its first iteration. Built before the loop.
mlir::Value buildFirstValue(mlir::scf::ForOp loop, mlir::Value value);

} // namespace tilewright
