#include "CPU/Vector/Kernels.h"

#include "CPU/Vector/Memory.h"
#include "CPU/Vector/Shuffles.h"
#include "Dialect/Generics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

/// Steps of the inner dimension per trip of the loop.
constexpr int64_t kUnroll = 4;
/// The 32-bit lanes within which x86 interleaves.
constexpr int64_t kGroup = 4;

/// The last two axes of a buffer.
struct Matrix {
  Matrix(MemoryEmitter &memory, Value buffer)
      : address(memory.addressOf(buffer)), element(getElementTypeOrSelf(buffer)),
        rows(shapeOf(buffer).end()[-2]), columns(shapeOf(buffer).back()),
        pitch(cast<MemRefType>(buffer.getType()).getStridesAndOffset().first.end()[-2]) {}

  Value address;
  Type element;
  int64_t rows, columns, pitch;
};

/// With 16-bit factors, each step takes two values of the inner dimension: a word of the left
/// operand, and two rows of the right one, interleaved. That deals the columns out to two vectors
/// in turns of four, so the accumulators are kept in that order too.
class ProductEmitter {
public:
  ProductEmitter(linalg::LinalgOp op, const Target &target)
      : b(op), target(target), memory(b, target), left(memory, op->getOperand(0)),
        right(memory, op->getOperand(1)), sum(memory, op->getOperand(2)),
        depth(elementBytes(sum.element) / elementBytes(left.element)),
        width(std::min<int64_t>(sum.columns, target.vectorBits / elementBits(sum.element))) {}

  void emit() {
    Values places, accumulators;
    for (int64_t row = 0; row < sum.rows; ++row)
      for (int64_t column = 0; column < sum.columns; column += width) {
        places.push_back(pointer(sum, b.i64(row), b.i64(column)));
        accumulators.push_back(memory.load(VectorType::get(width, sum.element), places.back()));
      }
    reorderPairs(accumulators, [&](int64_t at) { return dealtColumn(at); });

    int64_t stride = depth * std::gcd(kUnroll, left.columns / depth);
    accumulators = b.loop(b.i64(0), b.i64(left.columns), stride, accumulators,
                          [&](Value first, ValueRange carried) {
                            Values sums = carried;
                            for (int64_t k = 0; k < stride; k += depth)
                              step(b.add(first, k), sums);
                            return sums;
                          });

    reorderPairs(accumulators, [&](int64_t column) {
      return column / kGroup % 2 * width + column / (2 * kGroup) * kGroup + column % kGroup;
    });
    for (auto [accumulator, place] : llvm::zip(accumulators, places))
      memory.store(accumulator, place);
  }

private:
  Value pointer(const Matrix &matrix, Value row, Value column) {
    return memory.pointer(matrix.address, b.mul(b.add(b.mul(row, matrix.pitch), column),
                                                elementBytes(matrix.element)));
  }

  /// The column that lane `at` of two neighbouring vectors holds.
  int64_t dealtColumn(int64_t at) const {
    return at % width / kGroup * 2 * kGroup + at / width * kGroup + at % kGroup;
  }

  void reorderPairs(Values &vectors, function_ref<int64_t(int64_t)> source) {
    for (size_t first = 0; depth == 2 && first < vectors.size(); first += 2) {
      Value low = vectors[first], high = vectors[first + 1];
      for (int64_t half : {0, 1})
        vectors[first + half] =
            shuffle(b, low, high, width, [&](int64_t lane) { return source(half * width + lane); });
    }
  }

  Values rowOfRight(Value k) {
    Values vectors;
    auto type = VectorType::get(depth * width, depth == 1 ? right.element : b.getI16Type());
    for (int64_t column = 0; column < sum.columns; column += depth * width) {
      Value row = memory.load(type, pointer(right, k, b.i64(column)));
      if (depth == 1) {
        vectors.push_back(row);
        continue;
      }
      Value next = memory.load(type, pointer(right, b.add(k, 1), b.i64(column)));
      for (int64_t half : {0, 1})
        vectors.push_back(shuffle(b, row, next, 2 * width, [&](int64_t lane) {
          return lane % 2 * 2 * width + dealtColumn(half * width + lane / 2);
        }));
    }
    return vectors;
  }

  void step(Value k, Values &sums) {
    // This costs no instruction. It keeps LLVM from loading for several steps at once, and
    // spilling.
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, "singlethread");
    Values factors = rowOfRight(k);
    for (int64_t row = 0; row < sum.rows; ++row) {
      Value scalar =
          memory.load(depth == 1 ? left.element : b.getI32Type(), pointer(left, b.i64(row), k));
      Value broadcast = splat(b, scalar, width);
      for (auto [vector, factor] : llvm::enumerate(factors)) {
        Value &total = sums[row * factors.size() + vector];
        total = depth == 1 ? multiplyAdd(broadcast, factor, total)
                           : multiplyAddPairs(broadcast, factor, total);
      }
    }
  }

  Value multiplyAdd(Value x, Value y, Value total) {
    if (!isa<FloatType>(sum.element))
      return b.add(total, b.mul(x, y));
    if (target.hasFma)
      return math::FmaOp::create(b, x, y, total);
    return arith::AddFOp::create(b, total, arith::MulFOp::create(b, x, y));
  }

  Value multiplyAddPairs(Value x, Value y, Value total) {
    auto pairs = VectorType::get(2 * width, left.element);
    x = LLVM::BitcastOp::create(b, pairs, x);
    y = LLVM::BitcastOp::create(b, pairs, y);
    auto call = [&](StringRef intrinsic, ValueRange operands) {
      return LLVM::CallIntrinsicOp::create(b, total.getType(), b.getStringAttr(intrinsic), operands)
          .getResult(0);
    };
    if (isa<FloatType>(sum.element))
      return call(target.bfloatPairProduct, {total, x, y});
    return b.add(total, call(target.integerPairProduct, {x, y}));
  }

  Emitter b;
  const Target &target;
  MemoryEmitter memory;
  Matrix left, right, sum;
  /// Values of the inner dimension per step, and lanes per accumulator.
  int64_t depth, width;
};

} // namespace

void vectorizeProduct(linalg::LinalgOp op, const Target &target) {
  ProductEmitter(op, target).emit();
  op.erase();
}

} // namespace tilewright
