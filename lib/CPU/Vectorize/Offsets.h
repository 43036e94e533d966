#pragma once

#include "mlir/IR/Value.h"

#include <optional>

namespace tilewright {

/// An address of a strip's body as a sum: of parts that are the same in all lanes of a vector, and
/// of offsets that count elements. Unlike addresses, those usually have 32 bits.
struct SplitAddress {
  llvm::SmallVector<mlir::Value> bases, offsets;
  /// A guess that the first lane's address is the lowest.
  bool ascends = true;

  /// What a step knows about a value.
  enum class Motion : uint8_t { Flat, Ramp, Unknown };

  /// Empty unless `address` has that form, with elements of `bytes`.
  static std::optional<SplitAddress> of(mlir::Value address, int64_t bytes,
                                        llvm::function_ref<Motion(mlir::Value)> motionOf);
};

} // namespace tilewright
