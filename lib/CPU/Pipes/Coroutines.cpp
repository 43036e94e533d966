// A partition is cut into segments at each point where it may suspend, and at the loops and
// branches around those. All that one segment leaves to another lies in scratch memory, as does the
// number of the segment that is next:
//
//   do {
//     progress = false
//     if (next[0] == 0) { ...; next[0] = 1; progress = true }
//     if (next[0] == 1) { next[0] = isReady ? 2 : 1 }
//     ...
//     if (next[1] == 0) { ... }
//   } while (progress)
//
// This is still one structured function, so the rest of the pipeline needs to know nothing of it.

#include "CPU/Pipes/LowerPipes.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Marks the `scf.while` of a `suspendUntil`.
constexpr StringLiteral kSuspends = "tw.suspends";

/// A loop that spins may be waiting for another partition without a pipe.
bool maySuspend(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op) &&
         containsOperation(op, [](Operation *inner) {
           return inner->hasAttr(kSuspends) || isa<tw::SpinOp>(inner);
         });
}

/// Indices and pointers are built again in each segment, so that their strides stay known.
bool isRebuilt(Operation *op) {
  if (!op || op->getNumResults() != 1)
    return false;
  if (op->hasTrait<OpTrait::ConstantLike>())
    return true;
  auto tensor = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  return tensor && (isa<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::MakeRangeOp,
                        tt::AddPtrOp, arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ExtSIOp,
                        arith::CmpIOp, arith::AndIOp>(op));
}

class Coroutine {
public:
  /// Segments are added before `end`.
  Coroutine(Scratch &scratch, Operation *scheduler, Operation *end, int64_t progress)
      : scratch(scratch), scheduler(scheduler), end(end), b(scheduler), progress(progress),
        next(scratch.reserve(b.getI32Type())) {
    write(next, number(0));
  }

  /// Moves the code of `partition` into segments. `results` take the values that it ends with.
  void take(Block &partition, ResultRange results) {
    begin(newSegment());
    assign(results, takeBlock(partition));
    jump(newSegment());
    for (Block *segment : llvm::reverse(segments))
      fetchInputs(segment);
    b.setInsertionPointAfter(scheduler);
    for (Value result : results)
      result.replaceAllUsesWith(read(cellOf(result), result.getType()));
  }

private:
  Value number(int64_t value) { return b.integer(b.getI32Type(), value); }
  Value read(int64_t cell, Type type) { return Scratch::load(b, scratch.address(b, cell), type); }
  void write(int64_t cell, Value value) { Scratch::store(b, scratch.address(b, cell), value); }

  int64_t cellOf(Value value) {
    auto [found, isNew] = cells.try_emplace(value);
    if (isNew)
      found->second = scratch.reserve(value.getType());
    return found->second;
  }

  void assign(ValueRange targets, ValueRange values) {
    for (auto [target, value] : llvm::zip_equal(targets, values))
      if (target != value)
        write(cellOf(target), value);
  }

  int newSegment() { return segmentCount++; }

  void begin(int segment, bool isProgress = true) {
    b.setInsertionPoint(end);
    Value isNext = b.compare(Emitter::Predicate::eq, read(next, b.getI32Type()), segment);
    segments.push_back(scf::IfOp::create(b, isNext, /*withElseRegion=*/false).thenBlock());
    b.setInsertionPoint(segments.back()->getTerminator());
    if (isProgress)
      write(progress, b.boolean(true));
  }

  void jump(int segment) { write(next, number(segment)); }
  void branch(Value condition, int then, int otherwise) {
    write(next, b.select(condition, number(then), number(otherwise)));
  }

  /// Gives the operands of the terminator, which stays behind.
  ValueRange takeBlock(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
      if (!maySuspend(&op))
        op.moveBefore(b.getBlock(), b.getInsertionPoint());
      else if (auto loop = dyn_cast<scf::ForOp>(op))
        takeFor(loop);
      else if (auto choice = dyn_cast<scf::IfOp>(op))
        takeIf(choice);
      else
        takeWhile(cast<scf::WhileOp>(op));
    }
    return block.getTerminator()->getOperands();
  }

  void takeIf(scf::IfOp op) {
    int then = newSegment(), otherwise = newSegment(), after = newSegment();
    branch(op.getCondition(), then, op.elseBlock() ? otherwise : after);
    for (auto [segment, block] : {std::pair(then, op.thenBlock()), {otherwise, op.elseBlock()}}) {
      if (!block)
        continue;
      begin(segment);
      assign(op.getResults(), takeBlock(*block));
      jump(after);
    }
    begin(after);
  }

  void takeFor(scf::ForOp loop) {
    for (auto [result, argument] : llvm::zip_equal(loop.getResults(), loop.getRegionIterArgs())) {
      int64_t cell = cellOf(argument);
      cells[result] = cell;
    }
    int body = newSegment(), after = newSegment();
    auto enter = [&](Value index, ValueRange state) {
      assign(loop.getInductionVar(), index);
      assign(loop.getRegionIterArgs(), state);
      auto less = loop.getUnsignedCmp() ? Emitter::Predicate::ult : Emitter::Predicate::slt;
      branch(b.compare(less, index, loop.getUpperBound()), body, after);
    };
    enter(loop.getLowerBound(), loop.getInitArgs());
    begin(body);
    ValueRange yielded = takeBlock(*loop.getBody());
    enter(b.add(loop.getInductionVar(), loop.getStep()), yielded);
    begin(after);
  }

  void takeWhile(scf::WhileOp loop) {
    for (auto [result, argument] : llvm::zip_equal(loop.getResults(), loop.getAfterArguments())) {
      int64_t cell = cellOf(argument);
      cells[result] = cell;
    }
    bool isSuspension = loop->hasAttr(kSuspends);
    int test = newSegment(), body = isSuspension ? test : newSegment(), after = newSegment();
    assign(loop.getBeforeArguments(), loop.getInits());
    jump(test);
    begin(test, /*isProgress=*/!isSuspension);
    ValueRange tested = takeBlock(*loop.getBeforeBody());
    assign(loop.getAfterArguments(), tested.drop_front());
    branch(tested.front(), body, after);
    if (!isSuspension) {
      begin(body);
      assign(loop.getBeforeArguments(), takeBlock(*loop.getAfterBody()));
      jump(test);
    }
    begin(after);
  }

  /// `value` as it is seen at the top of `segment`.
  Value fetch(Value value, Block *segment, IRMapping &fetched) {
    Region *home = value.getParentRegion();
    if (home->isAncestor(scheduler->getParentRegion()) || segment->getParent()->isAncestor(home))
      return value;
    if (Value known = fetched.lookupOrNull(value))
      return known;
    if (Operation *op = value.getDefiningOp(); isRebuilt(op)) {
      for (Value operand : op->getOperands())
        fetch(operand, segment, fetched);
      return b.clone(*op, fetched)->getResult(0);
    }
    if (!cells.contains(value)) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(value);
      write(cellOf(value), value);
    }
    fetched.map(value, read(cellOf(value), value.getType()));
    return fetched.lookup(value);
  }

  /// Segments are visited last to first, so what is rebuilt still has the kernel's own operands.
  void fetchInputs(Block *segment) {
    SmallVector<OpOperand *> uses;
    segment->walk([&](Operation *op) {
      llvm::append_range(uses, llvm::make_pointer_range(op->getOpOperands()));
    });
    IRMapping fetched;
    b.setInsertionPointToStart(segment);
    for (OpOperand *use : uses)
      use->set(fetch(use->get(), segment, fetched));
  }

  Scratch &scratch;
  Operation *scheduler, *end;
  Emitter b;
  int64_t progress, next;
  int segmentCount = 0;
  SmallVector<Block *> segments;
  DenseMap<Value, int64_t> cells;
};

} // namespace

void suspendUntil(Emitter &b, function_ref<Value()> isReady) {
  b.repeat({}, [&](auto &) { return b.negate(isReady()); })->setAttr(kSuspends, b.getUnitAttr());
}

void runRoundRobin(tw::WarpSpecializeOp op, Scratch &scratch) {
  Emitter b(op);
  int64_t progress = scratch.reserve(b.getI1Type());
  Value flag = scratch.address(b, progress);
  Operation *end = nullptr;
  Operation *scheduler = b.repeat({}, [&](auto &) {
    Scratch::store(b, flag, b.boolean(false));
    end = b.boolean(false).getDefiningOp();
    return Scratch::load(b, flag, b.getI1Type());
  });
  for (Region &partition : op.getPartitions())
    Coroutine(scratch, scheduler, end, progress)
        .take(partition.front(), op.getResults().take_front(
                                     partition.getRegionNumber() == 0 ? op.getNumResults() : 0));
  op.erase();
}

} // namespace tilewright
