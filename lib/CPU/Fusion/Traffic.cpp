#include "CPU/Fusion/Traffic.h"

#include "Analysis/Bodies.h"
#include "Analysis/Lanes.h"
#include "CPU/Target.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {

/// How far ahead of a tile's loads their rows are fetched: about what a core can wait for at once.
static constexpr int64_t kBytesAhead = 3072;
/// The processor follows longer rows by itself. It pauses between the passes over a row, though.
static constexpr int64_t kLongestShortRow = 2048;
static constexpr int64_t kBytesAheadInLongRow = 8192;
/// A streaming store to part of a cache line is slow, so rows must be mostly whole lines.
static constexpr int64_t kShortestStreamedRow = 256;

namespace {

/// Recomputes integers of a generic's body for another lane.
class LaneEvaluator {
public:
  LaneEvaluator(Emitter &b, linalg::GenericOp op, ValueRange lane) : b(b), op(op), lane(lane) {}

  /// Null if that would take a load from the user's memory.
  Value evaluate(Value value) {
    if (value.getParentBlock() != op.getBody() || copies.contains(value))
      return copies.lookupOrDefault(value);
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *input = op.getMatchingOpOperand(argument);
      return read(input->get(), llvm::map_to_vector(op.getMatchingIndexingMap(input).getResults(),
                                                    [&](AffineExpr index) {
                                                      auto axis = dyn_cast<AffineDimExpr>(index);
                                                      return axis ? lane[axis.getPosition()]
                                                                  : b.index(0);
                                                    }));
    }
    Operation *source = value.getDefiningOp();
    if (auto extract = dyn_cast<tensor::ExtractOp>(source))
      return read(extract.getTensor(), llvm::map_to_vector(extract.getIndices(), [&](Value index) {
                    return evaluate(index);
                  }));
    if (auto index = dyn_cast<linalg::IndexOp>(source))
      return lane[index.getDim()];
    if (!isa<arith::ArithDialect>(source->getDialect()))
      return {};
    for (Value operand : source->getOperands()) {
      Value copy = evaluate(operand);
      if (!copy)
        return {};
      copies.map(operand, copy);
    }
    b.clone(*source, copies);
    return copies.lookup(value);
  }

private:
  /// Past its edge, a tensor repeats its last element.
  Value read(Value tensor, SmallVector<Value> at) {
    if (llvm::is_contained(at, Value()))
      return {};
    for (auto [index, extent] : llvm::zip(at, shapeOf(tensor)))
      index = b.createOrFold<arith::MinUIOp>(index, b.index(extent - 1));
    return tensor::ExtractOp::create(b, tensor, at);
  }

  Emitter &b;
  linalg::GenericOp op;
  SmallVector<Value> lane;
  IRMapping copies;
};

} // namespace

/// A processor cannot guess the next row of a tile, which lies in another page. Evenly spaced rows
/// are followed beyond the tile, since the next tile usually goes on from there.
static void prefetchRows(linalg::GenericOp op, tw::ReadOp read) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned columns = innermostAxis(extents);
  int64_t bytes = elementBytes(read.getType()), rowBytes = extents[columns] * bytes;
  LaneAnalysis lanes;
  if (lanes.along(read.getAddress(), columns).stride != bytes)
    return;
  if (ShapedType::getNumElements(extents) == extents[columns] || rowBytes > kLongestShortRow) {
    if (rowBytes >= kBytesAheadInLongRow ||
        (rowBytes > kLongestShortRow && op.getNumResults() != 0))
      read.getLookaheadMutable().assign(Emitter(op).i64(kBytesAheadInLongRow));
    return;
  }
  unsigned rows = innermostAxis(ArrayRef(extents).take_front(columns));
  LaneTerm spacing = lanes.along(read.getAddress(), rows);
  if (spacing.isFlat())
    return;

  int64_t reads = llvm::range_size(op.getBody()->getOps<tw::ReadOp>());
  int64_t ahead = std::clamp<int64_t>(kBytesAhead / (rowBytes * reads), 1, 16);
  Emitter b(spacing.isOpaque() ? read.getOperation() : op.getOperation());
  SmallVector<Value> lane(extents.size(), b.index(0));
  if (spacing.isOpaque())
    llvm::copy(laneIndices(b, columns), lane.begin());
  Value from = LaneEvaluator(b, op, lane).evaluate(read.getAddress());
  lane[rows] = b.add(lane[rows], ahead);
  if (Value to = LaneEvaluator(b, op, lane).evaluate(read.getAddress()))
    read.getLookaheadMutable().assign(b.sub(to, from));
}

/// An output larger than the cache would only pass through it, after being read from memory first.
static void streamIfLarge(func::FuncOp kernel, linalg::GenericOp op, tw::WriteOp write) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  int64_t bytes = elementBytes(write.getValue().getType());
  if (extents[innermostAxis(extents)] * bytes < kShortestStreamedRow)
    return;
  Emitter b(op);
  Value programs = b.i64(1);
  for (Value size : kernel.getArguments().take_back(3))
    programs = b.mul(programs, b.resize(size, b.getI64Type()));
  auto given = kernel->getParentOp()->getAttrOfType<IntegerAttr>(kCacheBytesAttribute);
  int64_t cacheBytes = given ? given.getInt() : Target::sharedCacheBytes();
  int64_t enough = cacheBytes / 2 / (ShapedType::getNumElements(extents) * bytes);
  write.getStreamsMutable().assign(b.compare(Emitter::Predicate::ugt, programs, enough));
}

/// Whether `op` may read what the program has stored, or tell another program that it may.
static bool observesMemory(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        bool observes =
            isa<tw::ReadOp>(inner) || (!isa<MemoryEffectOpInterface>(inner) &&
                                       !inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>());
        return observes ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

void planTraffic(func::FuncOp kernel) {
  kernel.walk([](linalg::GenericOp op) {
    if (op.getNumLoops() != 0)
      for (tw::ReadOp read : op.getBody()->getOps<tw::ReadOp>())
        prefetchRows(op, read);
  });

  if (kernel.getNumArguments() < kGridArguments)
    return;
  // Only a program's last stores qualify, and none in a loop, which may write one place again.
  for (Operation &op : llvm::reverse(kernel.front())) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (auto write = generic ? firstInBody<tw::WriteOp>(generic) : nullptr)
      streamIfLarge(kernel, generic, write);
    if (observesMemory(&op))
      break;
  }
}

} // namespace tilewright
