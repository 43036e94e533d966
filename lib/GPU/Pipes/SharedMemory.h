#pragma once

#include "Dialect/Emitter.h"
#include "Dialect/TW/PipeOps.h"

namespace tilewright::nvidia {

/// How slots lie in shared memory. A buffer that is not staged is one slot.
///
/// A matrix that is large enough has the layout that TMA writes and `wgmma` reads: columns in
/// panels of `swizzle` bytes, and in each row of a panel the 16-byte pieces permuted by the row's
/// number. With up to five axes, all but the last count as rows. Everything else is row-major.
struct SharedLayout {
  int64_t slots;
  llvm::SmallVector<int64_t> shape;
  mlir::Type element;
  int64_t swizzle = 0;

  static SharedLayout of(tw::AllocOp buffer);

  int64_t slotBytes() const;
  int64_t rows() const { return mlir::ShapedType::getNumElements(shape) / shape.back(); }

  /// Whether Triton can describe the block of `sizes` at `origin` in a slot.
  bool hasBlock(llvm::ArrayRef<int64_t> origin, llvm::ArrayRef<int64_t> sizes) const;

  /// Where the bytes at row-major `offsets` from the start of a slot really are.
  mlir::Value permute(Emitter &b, mlir::Value offsets) const;
};

/// An allocation of shared memory, and Triton's descriptors for its parts.
class SharedMemory {
public:
  SharedMemory(Emitter &b, SharedLayout layout);

  const SharedLayout &layout() const { return arrangement; }
  void deallocate(Emitter &b) const;

  /// `stage` may be null for the first slot.
  mlir::Value slot(Emitter &b, mlir::Value stage) const;
  mlir::Value block(Emitter &b, mlir::Value stage, llvm::ArrayRef<int64_t> origin,
                    llvm::ArrayRef<int64_t> sizes, bool isTransposed = false) const;
  /// The `i32` address of a slot.
  mlir::Value address(Emitter &b, mlir::Value stage) const;

private:
  mlir::Type describe(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> whole,
                      bool isTransposed = false) const;

  SharedLayout arrangement;
  mlir::Value allocation;
};

/// The memory of each `tw.alloc`.
using Buffers = llvm::MapVector<mlir::Operation *, SharedMemory>;

} // namespace tilewright::nvidia
