#include "CPU/Vectorize/Kernels.h"

#include "CPU/Matmul/TileMatmuls.h"
#include "CPU/Memory/Strides.h"
#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Shuffles.h"
#include "Dialect/Generics.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

/// The two axes of a buffer that come after its batch. A pair of 16-bit factors is one element.
struct Matrix {
  Matrix(Emitter &b, MemoryEmitter &memory, Value buffer, size_t batchRank)
      : address(memory.addressOf(buffer)), element(getElementTypeOrSelf(buffer)),
        rows(shapeOf(buffer)[batchRank]), columns(shapeOf(buffer)[batchRank + 1]),
        pitch(byteStride(b, buffer, batchRank)) {
    if (shapeOf(buffer).size() > batchRank + 2)
      pairOf = std::exchange(element, b.getI32Type());
  }

  Value address;
  Type element, pairOf;
  int64_t rows, columns;
  /// In bytes.
  Value pitch;
};

class ProductEmitter {
public:
  ProductEmitter(linalg::LinalgOp op, const Target &target)
      : b(op), target(target), memory(b, target), batchRank(shapeOf(op->getOperand(2)).size() - 2),
        left(b, memory, op->getOperand(0), batchRank),
        right(b, memory, op->getOperand(1), batchRank),
        sum(b, memory, op->getOperand(2), batchRank),
        width(std::min<int64_t>(sum.columns, target.vectorBits / elementBits(sum.element))) {}

  /// The accumulators are read last, so that the products need not wait for them.
  void emit(scf::ForOp prefetches) {
    auto type = VectorType::get(width, sum.element);
    int64_t vectors = sum.columns / width;
    Value nothing = arith::ConstantOp::create(b, b.emptySum(sum.element));
    Values sums(sum.rows * vectors, splat(b, nothing, width));
    sums = prefetches ? sumInParts(prefetches, sums) : sumOver(b.i64(0), left.columns, sums);
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      Value place = pointer(sum, b.i64(at / vectors), b.i64(at % vectors * width));
      memory.store(add(memory.load(type, place), sums[at]), place);
    }
  }

private:
  Value pointer(const Matrix &matrix, Value row, Value column) {
    return memory.pointer(matrix.address, b.add(b.mul(row, matrix.pitch),
                                                b.mul(column, elementBytes(matrix.element))));
  }

  Values sumOver(Value begin, int64_t count, ValueRange accumulators) {
    int64_t stride = std::gcd(target.tuning.matmulUnroll, count);
    return b.loop(begin, b.add(begin, count), stride, accumulators,
                  [&](Value first, ValueRange carried) {
                    Values sums = carried;
                    for (int64_t k = 0; k < stride; ++k)
                      step(b.add(first, k), sums);
                    return sums;
                  });
  }

  /// Puts a part of the sum after each trip of `prefetches`.
  Values sumInParts(scf::ForOp prefetches, ValueRange accumulators) {
    int64_t parts = prefetches.getStaticTripCount()->getSExtValue(), count = left.columns / parts;
    return b.loop(b.index(0), b.index(parts), 1, accumulators, [&](Value trip, ValueRange sums) {
      cloneBlock(b, *prefetches.getBody(), trip);
      return sumOver(b.mul(b.resize(trip, b.getI64Type()), count), count, sums);
    });
  }

  void step(Value k, Values &sums) {
    // This costs no instruction. It keeps LLVM from loading for several steps at once, and
    // spilling.
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, "singlethread");
    Values factors;
    for (int64_t column = 0; column < sum.columns; column += width)
      factors.push_back(
          memory.load(VectorType::get(width, right.element), pointer(right, k, b.i64(column))));
    for (int64_t row = 0; row < sum.rows; ++row) {
      Value broadcast = splat(b, memory.load(left.element, pointer(left, b.i64(row), k)), width);
      for (auto [vector, factor] : llvm::enumerate(factors)) {
        Value &total = sums[row * factors.size() + vector];
        total = left.pairOf ? multiplyAddPairs(broadcast, factor, total)
                            : multiplyAdd(broadcast, factor, total);
      }
    }
  }

  Value add(Value x, Value y) {
    return isa<FloatType>(sum.element) ? arith::AddFOp::create(b, x, y) : b.add(x, y);
  }

  Value multiplyAdd(Value x, Value y, Value total) {
    if (!isa<FloatType>(sum.element))
      return b.add(total, b.mul(x, y));
    if (target.hasFma)
      return math::FmaOp::create(b, x, y, total);
    return arith::AddFOp::create(b, total, arith::MulFOp::create(b, x, y));
  }

  Value multiplyAddPairs(Value x, Value y, Value total) {
    auto pairs = VectorType::get(2 * width, left.pairOf);
    x = LLVM::BitcastOp::create(b, pairs, x);
    y = LLVM::BitcastOp::create(b, pairs, y);
    return target.dotFor(left.pairOf)->emit(b, x, y, total);
  }

  Emitter b;
  const Target &target;
  MemoryEmitter memory;
  size_t batchRank;
  Matrix left, right, sum;
  /// Lanes per accumulator.
  int64_t width;
};

} // namespace

void vectorizeProduct(linalg::LinalgOp op, const Target &target) {
  scf::ForOp prefetches = prefetchesOf(op);
  ProductEmitter(op, target).emit(prefetches);
  if (prefetches)
    prefetches.erase();
  op.erase();
}

} // namespace tilewright
