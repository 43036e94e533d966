#include "CPU/Matmul/RegisterBlock.h"

#include "Dialect/Generics.h"

using namespace mlir;

namespace tilewright {

RegisterBlock RegisterBlock::of(linalg::LinalgOp product, const Target &target) {
  ArrayRef<int64_t> sums = shapeOf(product.getDpsInits()[0]).take_back(2);
  int64_t lanes = target.vectorBits / elementBits(product.getDpsInits()[0].getType());
  int64_t vectors = std::min<int64_t>(llvm::divideCeil(sums[1], lanes), target.vectorRegisters / 8);
  // Beside them, registers hold a row of the right operand and an element of the left.
  int64_t rows = std::min<int64_t>((target.vectorRegisters - vectors - 2) / vectors, 16);
  if (sums[0] >= rows && rows > 8)
    rows = 8;
  return {rows, vectors, vectors * lanes};
}

} // namespace tilewright
