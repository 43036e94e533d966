#pragma once

#include "mlir/IR/Value.h"

namespace tilewright {

/// `x ^ xor_sum(x, axis)` along an axis of two lanes, which gives each lane its neighbour's value.
/// Triton's sort, topk and flip move their lanes this way.
struct Exchange {
  mlir::Value source;
  unsigned axis;

  static std::optional<Exchange> match(mlir::Operation *op);
};

} // namespace tilewright
