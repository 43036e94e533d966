#pragma once

#include "CPU/Target/Target.h"
#include "Dialect/Emitter.h"

namespace tilewright {

/// Emits loads and stores of scalars and vectors. Elements move as integers of whole bytes.
///
/// A mask may be null. Where the target cannot mask an access, its dead lanes are pointed at
/// harmless memory instead, which needs no branch.
class MemoryEmitter {
public:
  using Value = mlir::Value;

  /// The bytes after `filledWith` that may be read.
  static constexpr int64_t kFillerReach = 1024;

  MemoryEmitter(Emitter &b, const Target &target) : b(b), target(target) {}

  /// The address of a buffer's element; of its first if `indices` is empty.
  Value addressOf(Value buffer, mlir::ValueRange indices = {});
  /// `offset` bytes after `address`, as an LLVM pointer.
  Value pointer(Value address, Value offset = {});
  Value advance(Value pointer, Value bytes);

  Value load(mlir::Type type, Value pointer);
  void store(Value value, Value pointer);

  /// Stores past the caches. `pointer` must be a multiple of `alignment`, at least 16, and so must
  /// the size of `vector`.
  void stream(Value vector, Value pointer, int64_t alignment);

  bool canMask(mlir::Type element) const;
  Value maskedLoad(Value pointer, Value mask, Value other);
  void maskedStore(Value value, Value pointer, Value mask);

  /// One element at a time.
  Value loadLanes(mlir::Type vector, mlir::ValueRange pointers);
  void storeLanes(Value vector, mlir::ValueRange pointers);

  /// The lanes of `vector` that `indices` name, modulo its width. It must have the target's
  /// number of lanes, of at most 32 bits each.
  Value permute(Value vector, Value indices);

  Value gather(Value addresses, Value mask, Value other);
  void scatter(Value values, Value addresses, Value mask);

  /// The address of constant memory in which every element is `value`.
  Value filledWith(mlir::TypedAttr value);

private:
  mlir::Type storageType(mlir::Type type);
  Value encode(Value value);
  Value decode(Value stored, mlir::Type type);
  bool canGather(mlir::Type element) const;
  Value pointers(Value addresses);
  llvm::SmallVector<Value> lanePointers(Value addresses, Value mask,
                                        llvm::function_ref<Value()> spare);
  Value sink();

  Emitter &b;
  const Target &target;
};

} // namespace tilewright
