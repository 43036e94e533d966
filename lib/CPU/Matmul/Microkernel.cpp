// The microkernel keeps one block of accumulators in registers while it sums over K. Each step
// loads a row of the right operand, and multiplies it by a broadcast element of each row of the
// left.
//
// On a target that multiplies by lane, one load of the left operand serves several steps. With a
// dot instruction that covers two rows, an accumulator is a tile of 2x2 sums, and a step loads
// both operands in vectors of two groups.

#include "CPU/Matmul/Matmul.h"
#include "CPU/Memory/Strides.h"
#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Shuffles.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

/// The two axes of a buffer that come after its batch. A group of packed operands is one element.
struct Matrix {
  Matrix(Emitter &b, MemoryEmitter &memory, Value buffer, size_t batchRank)
      : address(memory.addressOf(buffer)), element(getElementTypeOrSelf(buffer)),
        rows(shapeOf(buffer)[batchRank]), columns(shapeOf(buffer)[batchRank + 1]),
        pitch(byteStride(b, buffer, batchRank)) {
    if (shapeOf(buffer).size() > batchRank + 2)
      packedType =
          std::exchange(element, b.getIntegerType(elementBits(element) * shapeOf(buffer).back()));
  }

  Value address;
  Type element, packedType;
  int64_t rows, columns;
  /// In bytes.
  Value pitch;
};

bool isByLane(const DotInstruction *dot, const Target &target) {
  return target.multipliesByLane && (!dot || dot->rows == 1);
}

class Microkernel {
public:
  Microkernel(linalg::LinalgOp op, const Target &target)
      : b(op), target(target), memory(b, target), batchRank(shapeOf(op->getOperand(2)).size() - 2),
        left(b, memory, op->getOperand(0), batchRank),
        right(b, memory, op->getOperand(1), batchRank),
        sum(b, memory, op->getOperand(2), batchRank),
        width(std::min<int64_t>(sum.columns, target.vectorBits / elementBits(sum.element))),
        dot(packedFor(op, target)), tileRows(dot ? dot->rows : 1) {}

  /// The accumulators are read last, so that the multiplications need not wait for them.
  void emit(scf::ForOp prefetches) {
    auto type = VectorType::get(width, sum.element);
    int64_t vectors = sum.columns / width;
    Value nothing = arith::ConstantOp::create(b, b.emptySum(sum.element));
    Values sums(sum.rows * vectors, splat(b, nothing, width));
    if (dot && dot->isLeftUnsigned)
      sums = withoutBias(sums);
    sums = prefetches ? sumInParts(prefetches, sums) : sumOver(b.i64(0), right.rows, sums);
    if (tileRows > 1)
      sums = tilesToRows(sums);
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

  Values rowOfRight(Value k) {
    Values columns;
    for (int64_t column = 0; column < sum.columns; column += width / tileRows)
      columns.push_back(memory.load(VectorType::get(width / tileRows, right.element),
                                    pointer(right, k, b.i64(column))));
    return columns;
  }

  /// Two tiles that lie side by side hold a vector of each of their two rows.
  Values tilesToRows(ArrayRef<Value> tiles) {
    Values rows;
    int64_t across = sum.columns / 2;
    for (int64_t row = 0; row < sum.rows; ++row)
      for (int64_t column = 0; column < across; column += 2) {
        ArrayRef<Value> pair = tiles.slice(row / 2 * across + column, 2);
        rows.push_back(shuffle(b, pair[0], pair[1], width, [&](int64_t lane) {
          return lane / 2 * width + row % 2 * 2 + lane % 2;
        }));
      }
    return rows;
  }

  /// 128 in every byte, which makes signed ones unsigned.
  Value bias() { return b.integer(VectorType::get(width, b.getI32Type()), 0x80808080); }

  /// `zeros`, less what the bias of the left operand will add.
  Values withoutBias(Values zeros) {
    size_t vectors = sum.columns / width;
    Values excess = b.loop(b.i64(0), b.i64(right.rows), 1, ArrayRef(zeros).take_front(vectors),
                           [&](Value k, ValueRange totals) {
                             Values next = rowOfRight(k);
                             for (auto [rhs, total] : llvm::zip_equal(next, totals))
                               rhs = multiplyAddPacked(bias(), rhs, total);
                             return next;
                           });
    for (auto [at, zero] : llvm::enumerate(zeros))
      zero = b.sub(zero, excess[at % vectors]);
    return zeros;
  }

  Values sumOver(Value begin, int64_t count, ValueRange accumulators) {
    int64_t stride = dot && !dot->isFused ? 1 : std::gcd(target.tuning.matmulUnroll, count);
    // In a loop of two trips LLVM computes each address anew, and tiles leave no time for that.
    if (tileRows > 1 && count == 2 * stride)
      stride = std::max<int64_t>(stride / 2, 1);
    int64_t depth =
        isByLane(dot, target) ? std::gcd(stride, target.vectorBits / elementBits(left.element)) : 1;
    return b.loop(begin, b.add(begin, count), stride, accumulators,
                  [&](Value first, ValueRange carried) {
                    Values sums = carried;
                    for (int64_t k = 0; k < stride; k += depth)
                      steps(b.add(first, k), depth, sums);
                    return sums;
                  });
  }

  /// Puts a part of the sum after each trip of `prefetches`.
  Values sumInParts(scf::ForOp prefetches, ValueRange accumulators) {
    int64_t parts = prefetches.getStaticTripCount()->getSExtValue(), count = right.rows / parts;
    return b.loop(b.index(0), b.index(parts), 1, accumulators, [&](Value trip, ValueRange sums) {
      cloneBlock(b, *prefetches.getBody(), trip);
      return sumOver(b.mul(b.resize(trip, b.getI64Type()), count), count, sums);
    });
  }

  /// The left factor of step `k` for the accumulators that start at `row`.
  Value leftFactor(int64_t row, Value k) {
    if (tileRows > 1)
      return memory.load(VectorType::get(tileRows, left.element), pointer(left, k, b.i64(row)));
    return splat(b, memory.load(left.element, pointer(left, b.i64(row), k)), width);
  }

  /// `depth` steps from `first` on, which share one load for each row of the left operand.
  void steps(Value first, int64_t depth, Values &sums) {
    Values loaded(sum.rows);
    for (int64_t k = 0; k < depth; ++k) {
      // This costs no instruction. It keeps LLVM from loading for several steps at once, and
      // spilling.
      LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, "singlethread");
      Values columns = rowOfRight(b.add(first, k));
      for (int64_t row = 0; row < sum.rows; row += tileRows) {
        Value &lanes = loaded[row];
        if (depth > 1 && !lanes)
          lanes =
              memory.load(VectorType::get(depth, left.element), pointer(left, b.i64(row), first));
        Value lhs = lanes ? shuffle(b, lanes, lanes, width, [&](int64_t) { return k; })
                          : leftFactor(row, first);
        if (dot && dot->isLeftUnsigned)
          lhs = arith::XOrIOp::create(b, lhs, bias());
        for (auto [vector, rhs] : llvm::enumerate(columns)) {
          Value &total = sums[row / tileRows * columns.size() + vector];
          total = dot ? multiplyAddPacked(lhs, rhs, total) : multiplyAdd(lhs, rhs, total);
        }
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

  Value multiplyAddPacked(Value x, Value y, Value total) {
    auto unpacked = VectorType::get(width * 32 / elementBits(left.packedType), left.packedType);
    x = LLVM::BitcastOp::create(b, unpacked, x);
    y = LLVM::BitcastOp::create(b, unpacked, y);
    return dot->emit(b, x, y, total);
  }

  Emitter b;
  const Target &target;
  MemoryEmitter memory;
  size_t batchRank;
  Matrix left, right, sum;
  /// Lanes per accumulator.
  int64_t width;
  /// Null unless the operands are packed.
  const DotInstruction *dot;
  /// The rows that an accumulator covers.
  int64_t tileRows;
};

} // namespace

RegisterBlock RegisterBlock::of(linalg::LinalgOp matmul, const Target &target) {
  ArrayRef<int64_t> sums = shapeOf(matmul.getDpsInits()[0]).take_back(2);
  const DotInstruction *dot = packedFor(matmul, target);
  int64_t height = dot ? dot->rows : 1;
  int64_t width = target.vectorBits / elementBits(matmul.getDpsInits()[0].getType()) / height;
  int64_t vectors = std::min<int64_t>(llvm::divideCeil(sums[1], width), target.vectorRegisters / 8);
  // Beside the accumulators, registers hold a row of the right operand and an element of the left.
  int64_t spare = target.vectorRegisters - vectors - 2;
  int64_t rows = std::min<int64_t>(spare / vectors, 16);
  // By lane, each row holds a vector of the left. A power of two leaves no rows over.
  if (isByLane(dot, target))
    rows = static_cast<int64_t>(llvm::bit_floor<uint64_t>(spare / (vectors + 1)));
  if (sums[0] >= rows * height && rows > 8)
    rows = 8;
  return {rows * height, vectors * width, height, vectors};
}

LogicalResult vectorizeMatmuls(func::FuncOp kernel, const Target &target) {
  for (linalg::LinalgOp op : matmulsOf(kernel)) {
    if (op->getNumResults() != 0 || op.hasDynamicShape())
      return op.emitOpError("must be tiled for the CPU and bufferized before it is vectorized");
    const DotInstruction *dot = packedFor(op, target);
    if (isa<linalg::ContractOp>(op) && !dot)
      return op.emitOpError() << "has packed " << getElementTypeOrSelf(op->getOperand(0))
                              << ", which " << target.name << " cannot multiply";
    if (dot && !fillsRegisters(op, *dot, target))
      return op.emitOpError("must have sums that fill whole registers");
    auto loops = op->getBlock()->getOps<scf::ForOp>();
    bool hasPrefetches = !loops.empty() && (*loops.begin())->hasAttr(tw::kPrefetches);
    Microkernel(op, target).emit(hasPrefetches ? *loops.begin() : scf::ForOp());
    if (hasPrefetches)
      (*loops.begin()).erase();
    op.erase();
  }
  return success();
}

} // namespace tilewright
