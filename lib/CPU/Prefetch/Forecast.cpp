#include "CPU/Prefetch/Forecast.h"

#include "Analysis/Bodies.h"
#include "Analysis/Induction.h"
#include "Dialect/Generics.h"
#include "Dialect/Programs.h"
#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Recomputing more operations than this would cost more than a prefetch saves.
constexpr int kMostOperations = 48;
/// A loop of so few trips hardly moves its addresses, so we look ahead in the loop around it.
constexpr int64_t kFewTrips = 4;

/// A value as it is now, and as it will be.
struct Change {
  Value now, later;
  /// `now` comes from memory that was read again, and may have changed since the kernel read it.
  bool isStale = false;
};

/// The changes of the values in one generic's body, or else of the scalars outside any.
struct Scope {
  linalg::GenericOp op = {};
  SmallVector<Change> lane = {};
  DenseMap<Value, std::optional<Change>> known = decltype(known)();
};

class Evaluator {
public:
  Evaluator(Emitter &b, bool readsBlocks) : b(b), readsBlocks(readsBlocks) {}

  /// Lets `steps` iterations or programs pass for `op`. A `while` has no counter to advance.
  void advance(Operation *op, int64_t steps) {
    auto kernel = op->getParentOfType<func::FuncOp>();
    while ((op = op->getParentOfType<LoopLikeOpInterface>())) {
      auto loop = dyn_cast<scf::ForOp>(op);
      if (!loop)
        return;
      if (isProgramLoop(loop) && loop.getNumRegionIterArgs() != 0)
        return count(loop.getRegionIterArg(0), b.integer(b.getI32Type(), 1), b.i64(steps));
      if (std::optional<APInt> trips = loop.getStaticTripCount(); !trips || trips->ugt(kFewTrips))
        return advanceWithCarry(loop, b.i64(steps));
    }
    if (kernel.getNumArguments() >= kGridArguments) {
      Value program = kernel.getArguments().take_back(kGridArguments).front();
      count(program, b.integer(program.getType(), 1), b.i64(steps));
    }
  }

  std::optional<Change> of(Value value, Scope &scope) {
    if (scope.op && value.getParentBlock() != scope.op.getBody())
      return of(value, outside);
    if (auto found = scope.known.find(value); found != scope.known.end())
      return found->second;
    std::optional<Change> change = scope.op ? inBody(value, scope) : ofScalar(value);
    return scope.known[value] = change;
  }

private:
  void count(Value counter, Value step, Value steps) {
    outside.known[counter] = {counter,
                              b.add(counter, b.mul(step, b.resize(steps, step.getType())))};
  }

  void count(scf::ForOp loop, Value steps) {
    count(loop.getInductionVar(), loop.getStep(), steps);
    for (BlockArgument state : loop.getRegionIterArgs())
      if (Value step = incrementOf(loop, state); step && loop.isDefinedOutsideOfLoop(step))
        count(state, step, steps);
  }

  /// Past its end, `loop` starts over in the next trip of a loop directly around it. Otherwise each
  /// run of it would begin without prefetches, and end with useless ones.
  void advanceWithCarry(scf::ForOp loop, Value steps) {
    auto outer = dyn_cast<scf::ForOp>(loop->getParentOp());
    if (!outer || isProgramLoop(outer))
      return count(loop, steps);
    auto wide = [&](Value value) { return b.resize(value, b.getI64Type()); };
    Value step = wide(loop.getStep()), end = wide(loop.getUpperBound());
    Value trips = b.createOrFold<arith::CeilDivSIOp>(b.sub(end, wide(loop.getLowerBound())), step);
    Value carries = b.compare(Emitter::Predicate::sge,
                              b.add(wide(loop.getInductionVar()), b.mul(step, steps)), end);
    count(loop, b.select(carries, b.sub(steps, trips), steps));
    count(outer, b.resize(carries, b.getI64Type(), /*isSigned=*/false));
  }

  /// What cannot be recomputed, such as the result of a branch, is taken to stay as it is.
  Change ofScalar(Value value) {
    Operation *source = value.getDefiningOp();
    SmallVector<Change> in;
    if (!source || !isRepeatable(source) || failed(ofAll(source->getOperands(), outside, in)) ||
        llvm::all_of(in, isStill))
      return {value, value};
    return {value, later(source, in)};
  }

  std::optional<Change> inBody(Value value, Scope &scope) {
    SmallVector<Change> in;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *input = scope.op.getMatchingOpOperand(argument);
      for (AffineExpr index : scope.op.getMatchingIndexingMap(input).getResults()) {
        auto axis = dyn_cast<AffineDimExpr>(index);
        Value zero = b.index(0);
        in.push_back(axis ? scope.lane[axis.getPosition()] : Change{zero, zero});
      }
      return ofElement(input->get(), in);
    }
    Operation *source = value.getDefiningOp();
    if (auto index = dyn_cast<linalg::IndexOp>(source))
      return scope.lane[index.getDim()];
    if (auto extract = dyn_cast<tensor::ExtractOp>(source))
      return failed(ofAll(extract.getIndices(), scope, in)) ? std::nullopt
                                                            : ofElement(extract.getTensor(), in);
    if (!isRepeatable(source) || failed(ofAll(source->getOperands(), scope, in)))
      return std::nullopt;
    bool isRead = isa<tw::ReadOp>(source);
    if (isRead && (!readsBlocks || isAnyStale(in)))
      return std::nullopt;
    Value now = isRead ? peek(source, in[0].now, in)
                       : repeat(source, llvm::map_to_vector(in, [](Change x) { return x.now; }));
    return Change{now, llvm::all_of(in, isStill) ? now : later(source, in),
                  isRead || isAnyStale(in)};
  }

  std::optional<Change> ofElement(Value tensor, ArrayRef<Change> at) {
    if ((!readsBlocks && !isComputedFromIndices(tensor)) || isAnyStale(at))
      return std::nullopt;
    if (linalg::GenericOp producer = elementwiseProducer(tensor)) {
      Scope scope{producer, llvm::to_vector(at)};
      std::optional<Change> change = of(producer.getBody()->getTerminator()->getOperand(0), scope);
      // Loaded indices are in a buffer anyway. Any other block would need one just for this.
      if (change || !firstInBody<tw::ReadOp>(producer))
        return change;
    }
    // Past its edge, a tensor repeats its last element.
    SmallVector<Value> now, next;
    for (auto [index, extent] : llvm::zip(at, shapeOf(tensor))) {
      now.push_back(b.createOrFold<arith::MinUIOp>(index.now, b.index(extent - 1)));
      next.push_back(isStill(index)
                         ? now.back()
                         : b.createOrFold<arith::MinUIOp>(index.later, b.index(extent - 1)));
    }
    Value element = tensor::ExtractOp::create(b, tensor, now);
    return Change{element, now == next ? element : tensor::ExtractOp::create(b, tensor, next)};
  }

  LogicalResult ofAll(ValueRange values, Scope &scope, SmallVectorImpl<Change> &changes) {
    for (Value value : values) {
      std::optional<Change> change = of(value, scope);
      if (!change)
        return failure();
      changes.push_back(*change);
    }
    return success();
  }

  static bool isStill(Change change) { return change.now == change.later; }
  static bool isAnyStale(ArrayRef<Change> changes) {
    return llvm::any_of(changes, [](Change change) { return change.isStale; });
  }

  bool isRepeatable(Operation *op) {
    if (isa<arith::ConstantOp>(op))
      return true;
    return (isa<arith::ArithDialect>(op->getDialect()) || isa<tw::ReadOp>(op)) &&
           op->getNumResults() == 1 && ++operations <= kMostOperations;
  }

  Value repeat(Operation *op, ValueRange operands) {
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    return copy->getResult(0);
  }

  Value later(Operation *op, ArrayRef<Change> in) {
    if (isa<tw::ReadOp>(op))
      return peek(op, in[0].later, in);
    return repeat(op, llvm::map_to_vector(in, [](Change x) { return x.later; }));
  }

  /// Reads `address` if it shares a page with a live lane of `read`, whose operands are `in`.
  Value peek(Operation *read, Value address, ArrayRef<Change> in) {
    Type type = read->getResult(0).getType();
    auto differingBits = [&](Value byte) { return b.createOrFold<arith::XOrIOp>(byte, in[0].now); };
    Value isSafe = in[1].now;
    if (address != in[0].now) {
      Value bits =
          b.either(differingBits(address), differingBits(b.add(address, elementBytes(type) - 1)));
      isSafe = b.both(isSafe, b.compare(Emitter::Predicate::eq,
                                        b.both(bits, b.i64(-Target::kSmallestPageBytes)), 0));
    }
    return tw::ReadOp::create(b, type, address, isSafe, in[2].now);
  }

  Emitter &b;
  bool readsBlocks;
  Scope outside;
  int operations = 0;
};

} // namespace

std::optional<Rows> Rows::of(linalg::GenericOp op, Value address, Type type,
                             StrideAnalysis &strides) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  if (extents.empty())
    return std::nullopt;
  unsigned columns = innermostAxis(extents);
  LaneTerm term = strides.along(address, columns);
  if (term.stride != elementBytes(type))
    return std::nullopt;
  Rows rows{extents[columns] * elementBytes(type), term.holds == LaneTerm::Holds::InRuns};
  if (ShapedType::getNumElements(extents) != extents[columns]) {
    rows.axis = innermostAxis(ArrayRef(extents).take_front(columns));
    rows.spacing = strides.along(address, *rows.axis);
  }
  return rows;
}

std::optional<Forecast::Move> Forecast::of(Emitter &b, linalg::GenericOp op, Value address) const {
  Evaluator evaluator(b, readsBlocks);
  if (steps != 0)
    evaluator.advance(op, steps);
  Scope scope{op};
  for (auto [now, later] : llvm::zip_equal(lane, laterLane))
    scope.lane.push_back({now, later});
  std::optional<Change> change = evaluator.of(address, scope);
  if (!change || change->now == change->later)
    return std::nullopt;
  return Move{change->now, change->later};
}

} // namespace tilewright
