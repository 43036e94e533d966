#include "CPU/Vector/Kernels.h"

#include "CPU/Vector/Memory.h"
#include "CPU/Vector/Shuffles.h"
#include "Dialect/Generics.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

/// Steps of the inner dimension per trip of the loop.
constexpr int64_t kUnroll = 4;

/// The last two axes of a buffer.
struct Matrix {
  Matrix(MemoryEmitter &memory, Value buffer)
      : address(memory.addressOf(buffer)), rows(shapeOf(buffer).end()[-2]),
        columns(shapeOf(buffer).back()),
        pitch(cast<MemRefType>(buffer.getType()).getStridesAndOffset().first.end()[-2] *
              elementBytes(buffer.getType())) {}

  Value address;
  int64_t rows, columns, pitch;
};

Value multiplyAdd(Emitter &b, const Target &target, Value x, Value y, Value sum) {
  if (!isa<FloatType>(getElementTypeOrSelf(sum)))
    return b.add(sum, b.mul(x, y));
  if (target.hasFma)
    return math::FmaOp::create(b, x, y, sum);
  return arith::AddFOp::create(b, sum, arith::MulFOp::create(b, x, y));
}

} // namespace

void vectorizeProduct(linalg::LinalgOp op, const Target &target) {
  Emitter b(op);
  MemoryEmitter memory(b, target);
  Matrix left(memory, op->getOperand(0)), right(memory, op->getOperand(1)),
      sum(memory, op->getOperand(2));
  Type element = getElementTypeOrSelf(op->getOperand(2));
  int64_t bytes = elementBytes(element);
  int64_t width = std::min<int64_t>(sum.columns, target.vectorBits / 8 / bytes);
  int64_t vectors = sum.columns / width;
  auto vectorType = VectorType::get(width, element);

  SmallVector<Value> places, accumulators;
  for (int64_t row = 0; row < sum.rows; ++row)
    for (int64_t column = 0; column < sum.columns; column += width) {
      places.push_back(memory.pointer(sum.address, b.i64(row * sum.pitch + column * bytes)));
      accumulators.push_back(memory.load(vectorType, places.back()));
    }

  int64_t unroll = std::gcd(kUnroll, left.columns);
  accumulators = b.loop(
      b.i64(0), b.i64(left.columns), unroll, accumulators, [&](Value first, ValueRange carried) {
        SmallVector<Value> sums = carried;
        for (int64_t step = 0; step < unroll; ++step) {
          Value k = b.add(first, step);
          SmallVector<Value> factors = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
            Value offset = b.add(b.mul(k, right.pitch), vector * width * bytes);
            return memory.load(vectorType, memory.pointer(right.address, offset));
          });
          for (int64_t row = 0; row < sum.rows; ++row) {
            Value offset = b.add(b.mul(k, bytes), row * left.pitch);
            Value factor =
                splat(b, memory.load(element, memory.pointer(left.address, offset)), width);
            for (int64_t vector = 0; vector < vectors; ++vector) {
              Value &total = sums[row * vectors + vector];
              total = multiplyAdd(b, target, factor, factors[vector], total);
            }
          }
        }
        return sums;
      });

  for (auto [accumulator, place] : llvm::zip(accumulators, places))
    memory.store(accumulator, place);
  op.erase();
}

} // namespace tilewright
