// The microkernel keeps one block of accumulators in registers while it sums over K. Each step
// loads a row of the right operand, and multiplies it by a broadcast element of each row of the
// left.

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
      packedType = std::exchange(element, b.getI32Type());
  }

  Value address;
  Type element, packedType;
  int64_t rows, columns;
  /// In bytes.
  Value pitch;
};

class Microkernel {
public:
  Microkernel(linalg::LinalgOp op, const Target &target)
      : b(op), target(target), memory(b, target), batchRank(shapeOf(op->getOperand(2)).size() - 2),
        left(b, memory, op->getOperand(0), batchRank),
        right(b, memory, op->getOperand(1), batchRank),
        sum(b, memory, op->getOperand(2), batchRank),
        width(std::min<int64_t>(sum.columns, target.vectorBits / elementBits(sum.element))),
        dot(left.packedType ? target.dotFor(left.packedType) : nullptr) {}

  /// The accumulators are read last, so that the multiplications need not wait for them.
  void emit(scf::ForOp prefetches) {
    auto type = VectorType::get(width, sum.element);
    int64_t vectors = sum.columns / width;
    Value nothing = arith::ConstantOp::create(b, b.emptySum(sum.element));
    Values sums(sum.rows * vectors, splat(b, nothing, width));
    if (dot && dot->isLeftUnsigned)
      sums = withoutBias(sums);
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

  Values rowOfRight(Value k) {
    Values columns;
    for (int64_t column = 0; column < sum.columns; column += width)
      columns.push_back(
          memory.load(VectorType::get(width, right.element), pointer(right, k, b.i64(column))));
    return columns;
  }

  /// 128 in every byte, which makes signed ones unsigned.
  Value bias() { return b.integer(VectorType::get(width, b.getI32Type()), 0x80808080); }

  /// `zeros`, less what the bias of the left operand will add.
  Values withoutBias(Values zeros) {
    size_t vectors = sum.columns / width;
    Values excess = b.loop(b.i64(0), b.i64(left.columns), 1, ArrayRef(zeros).take_front(vectors),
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
    Values columns = rowOfRight(k);
    for (int64_t row = 0; row < sum.rows; ++row) {
      Value broadcast = splat(b, memory.load(left.element, pointer(left, b.i64(row), k)), width);
      if (dot && dot->isLeftUnsigned)
        broadcast = arith::XOrIOp::create(b, broadcast, bias());
      for (auto [vector, rhs] : llvm::enumerate(columns)) {
        Value &total = sums[row * columns.size() + vector];
        total = dot ? multiplyAddPacked(broadcast, rhs, total) : multiplyAdd(broadcast, rhs, total);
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
};

} // namespace

RegisterBlock RegisterBlock::of(linalg::LinalgOp matmul, const Target &target) {
  ArrayRef<int64_t> sums = shapeOf(matmul.getDpsInits()[0]).take_back(2);
  int64_t lanes = target.vectorBits / elementBits(matmul.getDpsInits()[0].getType());
  int64_t vectors = std::min<int64_t>(llvm::divideCeil(sums[1], lanes), target.vectorRegisters / 8);
  // Beside the accumulators, registers hold a row of the right operand and an element of the left.
  int64_t rows = std::min<int64_t>((target.vectorRegisters - vectors - 2) / vectors, 16);
  if (sums[0] >= rows && rows > 8)
    rows = 8;
  return {rows, vectors, vectors * lanes};
}

LogicalResult vectorizeMatmuls(func::FuncOp kernel, const Target &target) {
  for (linalg::LinalgOp op : matmulsOf(kernel)) {
    if (op->getNumResults() != 0 || op.hasDynamicShape())
      return op.emitOpError("must be tiled for the CPU and bufferized before it is vectorized");
    Type element = getElementTypeOrSelf(op->getOperand(0));
    if (isa<linalg::ContractOp>(op) && !target.dotFor(element))
      return op.emitOpError() << "has packed " << element << ", which " << target.name
                              << " cannot multiply";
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
