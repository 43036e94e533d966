#include "CPU/Fusion/Pairs.h"

#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"

using namespace mlir;

namespace tilewright {

/// What `factor` is the extension of, if every value of that fits in `narrow`; else null.
static Value narrowSource(Value factor, Type narrow) {
  linalg::GenericOp producer = elementwiseProducer(factor);
  if (!producer || producer.getNumDpsInputs() != 1 ||
      !producer.getIndexingMapsArray().front().isIdentity())
    return {};
  Operation *extension = producer.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(extension) ||
      extension->getOperand(0) != producer.getBody()->getArgument(0))
    return {};
  Type type = extension->getOperand(0).getType();
  bool fits = type == narrow || (type.isInteger(8) && narrow.isInteger());
  return fits ? producer.getOperand(0) : Value();
}

static void narrow(linalg::LinalgOp product, const Target &target) {
  Emitter b(product);
  Value accumulator = product.getDpsInits()[0];
  Type sum = getElementTypeOrSelf(accumulator);
  if (!sum.isInteger(32) && !(sum.isF32() && !target.bfloatPairProduct.empty()))
    return;
  // Interleaving two rows gives two vectors.
  if (shapeOf(accumulator).back() % (2 * int64_t{target.lanes()}) != 0 ||
      shapeOf(product->getOperand(0)).back() % 2 != 0)
    return;
  Type element = sum.isF32() ? Type(b.getBF16Type()) : b.getI16Type();
  SmallVector<Value> factors = llvm::map_to_vector(
      product.getDpsInputs(), [&](Value factor) { return narrowSource(factor, element); });
  if (llvm::is_contained(factors, Value()))
    return;

  for (Value &factor : factors)
    if (getElementTypeOrSelf(factor) != element)
      factor = mapLanes(b, shapeOf(factor), {factor}, [&](ValueRange in) {
        return SmallVector<Value>{b.resize(in[0], element)};
      })[0];
  product->getResult(0).replaceAllUsesWith(matrixProduct(b, factors, accumulator));
  product->erase();
}

void narrowFactors(func::FuncOp kernel, const Target &target) {
  kernel.walk([&](linalg::LinalgOp op) {
    if (isa<linalg::MatmulOp, linalg::BatchMatmulOp>(op))
      narrow(op, target);
  });
}

} // namespace tilewright
