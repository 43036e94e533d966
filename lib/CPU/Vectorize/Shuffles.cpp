#include "CPU/Vectorize/Shuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {

int64_t widthOf(Value vector) { return cast<VectorType>(vector.getType()).getNumElements(); }

Value splat(Emitter &b, Value scalar, int64_t width) {
  return b.createOrFold<vector::BroadcastOp>(VectorType::get(width, scalar.getType()), scalar);
}

Value iota(Emitter &b, Type element, int64_t width) {
  auto lanes = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
    return APInt(64, lane).zextOrTrunc(elementBits(element));
  });
  return arith::ConstantOp::create(b,
                                   DenseElementsAttr::get(VectorType::get(width, element), lanes));
}

Value shuffle(Emitter &b, Value first, Value second, int64_t width,
              function_ref<int64_t(int64_t)> source) {
  return b.createOrFold<vector::ShuffleOp>(first, second,
                                           llvm::map_to_vector(llvm::seq(width), source));
}

} // namespace tilewright
