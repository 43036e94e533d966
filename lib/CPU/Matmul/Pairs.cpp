#include "CPU/Matmul/Pairs.h"

#include "Analysis/Bodies.h"
#include "Dialect/Generics.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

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
  if (!sum.isInteger(32) && !(sum.isF32() && target.dotFor(b.getBF16Type())))
    return;
  if (shapeOf(accumulator).back() % target.lanes() != 0 ||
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
    if (isProduct(op))
      narrow(op, target);
  });
}

/// `tensor` with `axis` cut into pairs, which become the axis after it.
static Value splitIntoPairs(Emitter &b, Value tensor, int64_t axis) {
  SmallVector<int64_t> shape(shapeOf(tensor));
  auto groups = llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(shape)), [&](int64_t old) {
    return ReassociationIndices{old + (old > axis ? 1 : 0)};
  });
  groups[axis].push_back(axis + 1);
  shape[axis] /= 2;
  shape.insert(shape.begin() + axis + 1, 2);
  return tensor::ExpandShapeOp::create(b, cast<ShapedType>(tensor.getType()).clone(shape), tensor,
                                       groups);
}

/// Turns a factor of K by N into one of K/2 by N by 2.
static Value pairRows(Emitter &b, Value factor) {
  int64_t rank = std::ssize(shapeOf(factor));
  auto turned = factor.getDefiningOp<linalg::TransposeOp>();
  if (turned && turned.getPermutation()[rank - 1] == rank - 2)
    return transposeOf(b, splitIntoPairs(b, turned.getInput(), rank - 1),
                       swapping(rank + 1, rank - 2, rank - 1));
  return transposeOf(b, splitIntoPairs(b, factor, rank - 2), swapping(rank + 1, rank - 1, rank));
}

static void pair(linalg::LinalgOp product) {
  Emitter b(product);
  Value left = product->getOperand(0), accumulator = product.getDpsInits()[0];
  SmallVector<Value> factors{splitIntoPairs(b, left, std::ssize(shapeOf(left)) - 1),
                             pairRows(b, product->getOperand(1))};
  SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  for (auto [operand, map] : llvm::enumerate(maps)) {
    map = map.shiftDims(1);
    if (operand < factors.size())
      map = map.insertResult(b.getAffineDimExpr(0), map.getNumResults());
  }
  product->replaceAllUsesWith(linalg::ContractOp::create(
      b, accumulator.getType(), factors, accumulator, b.getAffineMapArrayAttr(maps)));
  product->erase();
}

void pairFactors(func::FuncOp kernel) {
  kernel.walk([](linalg::LinalgOp op) {
    if (isProduct(op) && elementBits(op->getOperand(0).getType()) == 16)
      pair(op);
  });
  eraseUnusedOperations(kernel);
}

} // namespace tilewright
