#include "CPU/Products/RegisterBlock.h"

#include "Dialect/Emitter.h"

using namespace mlir;

namespace tilewright {

RegisterBlock RegisterBlock::of(linalg::LinalgOp product, const Target &target) {
  SmallVector<int64_t> extents = product.getStaticLoopRanges();
  int64_t lanes = target.vectorBits / elementBits(product.getDpsInits()[0].getType());
  int64_t vectors =
      std::min<int64_t>(llvm::divideCeil(extents.end()[-2], lanes), target.vectorRegisters / 8);
  // Beside them, registers hold a row of the right operand and an element of the left.
  int64_t rows = std::min<int64_t>((target.vectorRegisters - vectors - 2) / vectors, 16);
  if (extents.end()[-3] >= rows && rows > 8)
    rows = 8;
  return {rows, vectors, vectors * lanes};
}

} // namespace tilewright
