// Keeps a program's accesses to global memory in order when layouts change.
//
// Triton orders two accesses only if one thread makes both, or if a barrier stands between them.
// A kernel that shifts a tile in place has no `tl.debug_barrier`, and yet is right, because the
// conversion between its load and its store holds one. When such an accident goes, a barrier takes
// its place.

#pragma once

#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Layout/Encoding.h"

namespace tilewright::nvidia {

class Ordering {
public:
  /// Notes how `function` orders its accesses now, and takes the two attributes off it.
  Ordering(mlir::Operation *function, Encodings &encodings);

  /// Adds a barrier wherever two accesses that may conflict have lost that order. Returns how many.
  unsigned restore();

private:
  struct Before {
    /// How many operations that may hold a barrier came earlier, and whether its loop has one.
    unsigned barriers;
    bool loopsOverBarrier;
    mlir::Type type;
  };
  /// The accesses since the last barrier.
  using Pending = llvm::SetVector<const MemoryAccess *>;

  bool mustFollow(const MemoryAccess &later, const Pending &pending) const;
  bool hasLostOrder(const MemoryAccess &first, const MemoryAccess &second) const;
  bool isBarrier(mlir::Operation *op) const;
  const LinearLayout *layoutOf(mlir::Value value) const;
  void visit(mlir::Region &region, Pending &pending);
  void visit(mlir::Operation *op, Pending &pending);

  mlir::Operation *function;
  Encodings &encodings;
  bool wasWidened, areArgumentsDisjoint;
  llvm::DenseMap<mlir::Operation *, Before> before;
  llvm::DenseMap<mlir::Operation *, MemoryAccess> accesses;
  unsigned added = 0;
};

} // namespace tilewright::nvidia
