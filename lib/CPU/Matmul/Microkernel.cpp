// The microkernel keeps one block of accumulators in registers while it sums over K. Each step
// loads a row of the right operand, and multiplies it by a broadcast element of each row of the
// left.
//
// On a target that multiplies by lane, one load of the left operand serves several steps. With a
// dot instruction that covers two rows, an accumulator is a tile of 2x2 sums, and a step loads
// both operands in vectors of two groups.
//
// If the right operand is NxK, an accumulator holds the parts of a single sum. A step multiplies
// vectors of both operands, and the lanes are added in the end.

#include "CPU/Matmul/Matmul.h"
#include "CPU/Memory/Strides.h"
#include "CPU/Vectorize/Memory.h"
#include "CPU/Vectorize/Shuffles.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Attributes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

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
        sum(b, memory, op->getOperand(2), batchRank), isLeftTransposed(isTransposed(op, 0)),
        isAlongK(isTransposed(op, 1)), width(target.vectorBits / elementBits(sum.element)),
        dot(packedFor(op, target)), tileRows(dot ? dot->rows : 1) {
    if (!isAlongK)
      width = std::min(width, sum.columns);
  }

  /// The accumulators are read last, so that the multiplications need not wait for them.
  void emit(scf::ForOp prefetches) {
    int64_t columns = isAlongK ? 1 : width, count = isAlongK ? right.columns / width : right.rows;
    Value nothing = arith::ConstantOp::create(b, b.emptySum(sum.element));
    Values sums(sum.rows * sum.columns / columns, splat(b, nothing, width));
    sums = prefetches ? sumInParts(prefetches, count, sums) : sumOver(b.i64(0), count, sums);
    if (tileRows > 1)
      sums = tilesToRows(sums);
    if (isAlongK)
      sums = addLanes(sums);

    int64_t vectors = std::ssize(sums) / sum.rows, lanes = sum.columns / vectors;
    for (int64_t row = 0; row < sum.rows; ++row) {
      Value excess = dot && dot->isRightUnsigned ? splat(b, excessOf(row), lanes) : Value();
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Value place = pointer(sum, b.i64(row), b.i64(vector * lanes));
        Value total = sums[row * vectors + vector];
        total = add(memory.load(total.getType(), place), total);
        memory.store(excess ? b.sub(total, excess) : total, place);
      }
    }
  }

private:
  Value pointer(const Matrix &matrix, Value row, Value column) {
    return memory.pointer(matrix.address, b.add(b.mul(row, matrix.pitch),
                                                b.mul(column, elementBytes(matrix.element))));
  }

  Value load(const Matrix &matrix, Value row, Value column, int64_t lanes) {
    return memory.load(VectorType::get(lanes, matrix.element), pointer(matrix, row, column));
  }

  /// The right factors of step `k`.
  Values rowOfRight(Value k) {
    Values columns;
    for (int64_t column = 0; column < sum.columns; column += isAlongK ? 1 : width / tileRows) {
      Value rhs = isAlongK ? load(right, b.i64(column), b.mul(k, width), width)
                           : load(right, k, b.i64(column), width / tileRows);
      columns.push_back(dot && dot->isRightUnsigned ? arith::XOrIOp::create(b, rhs, bias()) : rhs);
    }
    return columns;
  }

  /// Adds the two halves of each `span` of lanes, in both `x` and `y`. The result takes `unit`
  /// lanes from each in turn.
  Value addHalves(Value x, Value y, int64_t unit, int64_t span) {
    auto pick = [&](int64_t half) {
      return shuffle(b, x, y, width, [&](int64_t lane) {
        int64_t within = lane % span / (2 * unit) * unit + lane % unit;
        return lane / unit % 2 * width + lane / span * span + half * span / 2 + within;
      });
    };
    Value lower = pick(0);
    return add(lower, pick(1));
  }

  /// From a vector for each sum to a vector for each row of four sums. The first two rounds stay
  /// within four lanes, where shuffles are quick.
  Values addLanes(Values parts) {
    for (int64_t unit = 1; unit < width; unit *= 2) {
      Values halved;
      for (size_t at = 0; at < parts.size(); at += 2)
        halved.push_back(addHalves(parts[at], parts[std::min(at + 1, parts.size() - 1)], unit,
                                   unit < 4 ? 4 : width));
      parts = halved;
    }
    return llvm::map_to_vector(llvm::seq(sum.rows), [&](int64_t row) {
      Value rows = parts[row * 4 / width];
      return shuffle(b, rows, rows, 4, [&](int64_t lane) { return row * 4 % width + lane; });
    });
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

  /// What the bias of the right operand adds to each sum of `row`.
  Value excessOf(int64_t row) {
    Value totals = b.zero(bias().getType());
    int64_t lanes = std::gcd(width, left.columns);
    for (int64_t k = 0; k < left.columns; k += lanes) {
      Value groups = load(left, b.i64(row), b.i64(k), lanes);
      groups = shuffle(b, groups, b.zero(groups.getType()), width,
                       [&](int64_t lane) { return std::min(lane, lanes); });
      totals = multiplyAddPacked(groups, bias(), totals);
    }
    return vector::ReductionOp::create(b, vector::CombiningKind::ADD, totals);
  }

  Values sumOver(Value begin, int64_t count, ValueRange accumulators) {
    int64_t stride = dot && !dot->isFused ? 1 : std::gcd(target.tuning.matmulUnroll, count);
    // In a loop of two trips LLVM computes each address anew, and tiles leave no time for that.
    if (tileRows > 1 && count == 2 * stride)
      stride = std::max<int64_t>(stride / 2, 1);
    bool sharesLoads = isByLane(dot, target) && !isLeftTransposed && !isAlongK;
    int64_t depth =
        sharesLoads ? std::gcd(stride, target.vectorBits / elementBits(left.element)) : 1;
    return b.loop(begin, b.add(begin, count), stride, accumulators,
                  [&](Value first, ValueRange carried) {
                    Values sums = carried;
                    for (int64_t k = 0; k < stride; k += depth)
                      steps(b.add(first, k), depth, sums);
                    return sums;
                  });
  }

  /// Puts a part of the sum after each trip of `prefetches`.
  Values sumInParts(scf::ForOp prefetches, int64_t all, ValueRange accumulators) {
    int64_t parts = prefetches.getStaticTripCount()->getSExtValue(), count = all / parts;
    return b.loop(b.index(0), b.index(parts), 1, accumulators, [&](Value trip, ValueRange sums) {
      cloneBlock(b, *prefetches.getBody(), trip);
      return sumOver(b.mul(b.resize(trip, b.getI64Type()), count), count, sums);
    });
  }

  /// The left factor of step `k` for the accumulators that start at `row`.
  Value leftFactor(int64_t row, Value k) {
    if (isAlongK)
      return load(left, b.i64(row), b.mul(k, width), width);
    if (tileRows > 1)
      return load(left, k, b.i64(row), tileRows);
    Value at = isLeftTransposed ? pointer(left, k, b.i64(row)) : pointer(left, b.i64(row), k);
    return splat(b, memory.load(left.element, at), width);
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
          lanes = load(left, b.i64(row), first, depth);
        Value lhs = lanes ? shuffle(b, lanes, lanes, width, [&](int64_t) { return k; })
                          : leftFactor(row, first);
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
  bool isLeftTransposed, isAlongK;
  /// Lanes per accumulator.
  int64_t width;
  /// Null unless the operands are packed.
  const DotInstruction *dot;
  /// The rows that an accumulator covers.
  int64_t tileRows;
};

bool fitsAlongK(linalg::LinalgOp op, RegisterBlock block) {
  SmallVector<int64_t> loops = op.getStaticLoopRanges();
  return !isTransposed(op, 0) && block.depth >= 4 && loops.end()[-2] == block.columns &&
         loops.back() % block.depth == 0;
}

} // namespace

RegisterBlock RegisterBlock::of(linalg::LinalgOp matmul, const Target &target) {
  ArrayRef<int64_t> sums = shapeOf(matmul.getDpsInits()[0]).take_back(2);
  const DotInstruction *dot = packedFor(matmul, target);
  int64_t height = dot ? dot->rows : 1;
  int64_t width = target.vectorBits / elementBits(matmul.getDpsInits()[0].getType()) / height;
  if (isTransposed(matmul, 1))
    return {target.vectorRegisters / 8, kColumnsAlongK, 1, kColumnsAlongK, width};
  int64_t vectors = std::min<int64_t>(llvm::divideCeil(sums[1], width), target.vectorRegisters / 8);
  // Beside the accumulators, registers hold a row of the right operand and an element of the left.
  int64_t spare = target.vectorRegisters - vectors - 2;
  int64_t rows = std::min<int64_t>(spare / vectors, 16);
  // By lane, each row holds a vector of the left. A power of two leaves no rows over.
  if (isByLane(dot, target))
    rows = static_cast<int64_t>(llvm::bit_floor<uint64_t>(spare / (vectors + 1)));
  if (sums[0] >= rows * height && rows > 8)
    rows = 8;
  // Matmuls of 16 rows serve small batches, whose dead rows are skipped a block at a time.
  if (sums[0] == 16)
    rows = static_cast<int64_t>(llvm::bit_floor<uint64_t>(rows));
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
    RegisterBlock block = RegisterBlock::of(op, target);
    if (isTransposed(op, 1) ? !fitsAlongK(op, block) : dot && !fillsRegisters(op, *dot, target))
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
