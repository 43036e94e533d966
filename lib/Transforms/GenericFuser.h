#pragma once

#include "Dialect/Generics.h"

#include <map>

namespace tilewright {

/// Builds one `linalg.generic` out of the bodies of several. Where a body uses an element of a
/// tensor, the fuser either computes it with the body of its producer, or makes the tensor an
/// input.
class GenericFuser {
public:
  using Value = mlir::Value;
  using Position = llvm::SmallVector<Value, 4>;
  using Filter = std::function<bool(mlir::linalg::GenericOp producer, const Position &at)>;

  /// The new generic has loops of these `extents`, and will stand before `root`. It inlines the
  /// producers that pass `isInlined`; those behind a `tensor.extract` only if `throughExtracts`.
  GenericFuser(mlir::Operation *root, llvm::ArrayRef<int64_t> extents, Filter isInlined,
               bool throughExtracts);

  /// Copies the body of `op` for the lane `at`, and gives what it yields. `mapping` must have the
  /// outputs that the body reads, and may have inputs.
  llvm::SmallVector<Value> inlineBody(mlir::linalg::GenericOp op, const Position &at,
                                      mlir::IRMapping mapping = {});
  /// An element of `tensor`, computed or read once.
  Value elementOf(Value tensor, const Position &at);
  /// An element of `tensor`, which is read whatever its producer.
  Value read(Value tensor, const Position &at);
  /// Gives the body's argument for the new output.
  Value addOutput(LaneOperand output);
  mlir::linalg::GenericOp finish(mlir::ValueRange yielded);

  /// Inserts into the new body.
  Emitter b;
  /// The position of the new body's own lane.
  Position lane;

private:
  mlir::Operation *root;
  llvm::SmallVector<int64_t> extents;
  Filter isInlined;
  bool throughExtracts;
  std::unique_ptr<mlir::Block> body = std::make_unique<mlir::Block>();
  llvm::SmallVector<LaneOperand> inputs, outputs;
  Value zero;
  std::map<llvm::SmallVector<const void *>, Value> elements;
};

} // namespace tilewright
