// Builds the two partitions that a `PipePlan` describes.

#include "GPU/Schedule/Partition.h"

#include "Dialect/Emitter.h"
#include "Dialect/TW/PipeOps.h"
#include "Transforms/SplitLoop.h"
#include "Transforms/Utils.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::nvidia {
namespace {

using Fields = ArrayRef<PipePlan::Field>;

/// Declares the plan's buffers and pipes.
struct Rings {
  Rings(const PipePlan &plan, int64_t capacity) : capacity(capacity) {
    Emitter b(&plan.first->getParentOfType<tt::FuncOp>().front().front());
    auto declare = [&](Fields fields, int64_t slots, bool isOneShot) {
      SmallVector<Value> buffers;
      for (PipePlan::Field field : fields) {
        SmallVector<int64_t> shape{slots};
        llvm::append_range(shape, field.slotType().getShape());
        buffers.push_back(tw::AllocOp::create(b, b.getI32Type(), field.slotType().clone(shape),
                                              /*staged=*/true));
      }
      return tw::PipeOp::create(b, b.getI32Type(), buffers, "operands " + std::to_string(count++),
                                slots, b.getStrArrayAttr({"consumer"}), isOneShot);
    };
    if (!plan.invariants.empty())
      ofInvariants = declare(plan.invariants, 1, true);
    for (Block *body : plan.rings) {
      ofRings.emplace_back();
      for (const PipePlan::Transfer &transfer : plan.bodies.find(body)->second.transfers)
        ofRings.back().push_back(declare(transfer.fields, capacity, false));
    }
  }

  int64_t capacity, count = 0;
  tw::PipeOp ofInvariants;
  SmallVector<SmallVector<tw::PipeOp>> ofRings;
};

/// Copies one partition's slice of the span, and adds its steps on the pipes.
class PartitionBuilder {
public:
  PartitionBuilder(const PipePlan &plan, Rings &pipes, Region &region)
      : plan(plan), pipes(pipes), isProducer(region.getRegionNumber() > 0),
        slice(isProducer ? plan.producer : plan.consumer),
        b(plan.first->getLoc(), region.getContext()) {
    b.createBlock(&region);
  }

  void run(ValueRange results) {
    Value stage = b.zero(b.getI32Type()), phase = b.boolean(false);
    for (size_t ring = 0; ring < plan.rings.size(); ++ring)
      cursors.append({stage, phase});
    if (pipes.ofInvariants && isProducer)
      produce(plan.invariants, {pipes.ofInvariants, stage, phase, {}});
    else if (pipes.ofInvariants)
      consume(plan.invariants, {pipes.ofInvariants, stage, phase, 0});
    for (Operation *op = plan.first; op != plan.last->getNextNode(); op = op->getNextNode())
      copy(op);
    tw::FinishOp::create(b, copiesOf(results));
  }

private:
  /// Whether `op` transposes a block for the consumer whose slot has not come yet. `copyOf` copies
  /// it when it is needed.
  bool isEarly(Operation *op) const {
    Operation *source = isa<tt::TransOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
    return !isProducer && source && plan.isInSpan(source) && !copies.contains(op->getOperand(0));
  }

  /// The producer repeats the tensors that come before the span. The consumer repeats their
  /// transpositions, which may now be of a slot.
  Value copyOf(Value value) {
    Operation *op = value.getDefiningOp();
    if (!copies.contains(value) && op &&
        (isProducer ? slice.operations.contains(op) : isa<tt::TransOp>(op)))
      clone(op);
    return copies.lookupOrDefault(value);
  }

  SmallVector<Value> copiesOf(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return copyOf(value); });
  }

  void clone(Operation *op) {
    // Inside a loop, a copy of an earlier value would be out of reach for later users.
    OpBuilder::InsertionGuard guard(b);
    if (Operation *around = b.getBlock()->getParentOp(); !plan.isInSpan(op))
      for (; !isa<tw::WarpSpecializeOp>(around); around = around->getParentOp())
        b.setInsertionPoint(around);
    copiesOf(inputsOf(op));
    b.clone(*op, copies);
  }

  Value pointersTo(tw::Slot slot, size_t number, PipePlan::Field field) {
    RankedTensorType type = field.slotType();
    Type pointer = tt::PointerType::get(type.getElementType());
    Value first =
        tw::ViewOp::create(b, pointer, slot.pipe.getFields()[number], slot.stage, slot.phase,
                           slot.pipe, slot.reader ? b.getI32IntegerAttr(0) : nullptr, isProducer);
    if (!isProducer && !isa<RankedTensorType>(field.load.getType()))
      return first;
    auto integers = [&](ArrayRef<int64_t> shape) { return type.clone(shape, b.getI32Type()); };
    Value offsets = tt::MakeRangeOp::create(b, integers(type.getDimSize(0)), 0, type.getDimSize(0));
    if (type.getRank() == 2) {
      int64_t rows = type.getDimSize(0), columns = type.getDimSize(1);
      auto spread = [&](Value line, ArrayRef<int64_t> shape, int axis) -> Value {
        return tt::BroadcastOp::create(b, integers(type.getShape()),
                                       tt::ExpandDimsOp::create(b, integers(shape), line, axis));
      };
      offsets =
          b.add(spread(b.mul(offsets, columns), {rows, 1}, 1),
                spread(tt::MakeRangeOp::create(b, integers(columns), 0, columns), {1, columns}, 0));
    }
    return tt::AddPtrOp::create(b, type.clone(pointer),
                                tt::SplatOp::create(b, type.clone(pointer), first), offsets);
  }

  Value transposed(Value block, bool isWanted) {
    auto type = dyn_cast<RankedTensorType>(block.getType());
    return !isWanted ? block
                     : tt::TransOp::create(b, type.clone({type.getDimSize(1), type.getDimSize(0)}),
                                           block, ArrayRef<int32_t>{1, 0});
  }

  void produce(Fields fields, tw::Slot slot) {
    b.setLoc(fields.front().load->getLoc());
    if (!slot.pipe.getOneShot())
      tw::AcquireOp::create(b, slot.pipe, slot.stage, slot.phase);
    for (auto [number, field] : llvm::enumerate(fields)) {
      copiesOf(field.load->getOperands());
      Operation *load = b.clone(*field.load, copies);
      load->removeAttr("tt.latency");
      if (!isa<RankedTensorType>(load->getResult(0).getType())) { // A copy takes a block.
        Emitter before(load);
        for (OpOperand &operand : load->getOpOperands())
          operand.set(tt::SplatOp::create(before, field.slotType().clone(operand.get().getType()),
                                          operand.get()));
        load->getResult(0).setType(field.slotType());
      }
      tt::StoreOp::create(b, pointersTo(slot, number, field),
                          transposed(load->getResult(0), field.isTransposed), Value())
          ->setAttr(tw::kAsync, b.getUnitAttr());
    }
    tw::CommitOp::create(b, slot.pipe, slot.stage, slot.phase, /*closing=*/false);
  }

  void consume(Fields fields, tw::Slot slot) {
    b.setLoc(fields.front().load->getLoc());
    tw::WaitOp::create(b, b.getI1Type(), slot.pipe, slot.stage, slot.phase, 0);
    for (auto [number, field] : llvm::enumerate(fields)) {
      Value block = tt::LoadOp::create(b, pointersTo(slot, number, field));
      copies.map(field.load->getResult(0), transposed(block, field.isTransposed));
    }
  }

  void copyIteration(Block &body, const PipePlan::Body &loop) {
    Value stage = cursors[2 * loop.ring], phase = cursors[2 * loop.ring + 1];
    auto transfers = llvm::zip_equal(loop.transfers, pipes.ofRings[loop.ring]);
    for (Operation &op : body.without_terminator()) {
      for (auto [transfer, pipe] : transfers) {
        auto isDone = [&](PipePlan::Field field) { return !op.isBeforeInBlock(field.load); };
        auto isHere = [&](PipePlan::Field field) { return field.load == &op; };
        if (isProducer && llvm::all_of(transfer.fields, isDone) &&
            llvm::any_of(transfer.fields, isHere))
          produce(transfer.fields, {pipe, stage, phase, {}});
        if (!isProducer && transfer.first == &op)
          consume(transfer.fields, {pipe, stage, phase, 0});
      }
      copy(&op);
      for (auto [transfer, pipe] : transfers)
        if (!isProducer && transfer.last == &op)
          tw::ReleaseOp::create(b, pipe, stage, phase, 0);
    }
    Value wraps = b.compare(Emitter::Predicate::eq, stage, pipes.capacity - 1);
    cursors[2 * loop.ring] = b.select(wraps, b.zero(stage.getType()), b.add(stage, 1));
    cursors[2 * loop.ring + 1] = arith::XOrIOp::create(b, phase, wraps);
  }

  /// Of `values`, which stand for the results of `op`, those that the slice needs.
  SmallVector<Value> neededOf(Operation *op, ValueRange values) const {
    SmallVector<Value> needed;
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      if (slice.values.contains(result))
        needed.push_back(value);
    return needed;
  }

  SmallVector<Value> stateOf(Operation *op, ValueRange values) {
    SmallVector<Value> state = copiesOf(neededOf(op, values));
    state.append(cursors);
    return state;
  }

  void receive(Operation *op, ValueRange values, ValueRange state) {
    copies.map(neededOf(op, values), state);
    cursors = state.take_back(cursors.size());
  }

  void copyBody(Block &from, Block &to) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(&to);
    if (const auto *body = plan.bodies.find(&from); body != plan.bodies.end())
      copyIteration(from, body->second);
    else
      for (Operation &op : from.without_terminator())
        copy(&op);
    scf::YieldOp::create(b, stateOf(from.getParentOp(), from.getTerminator()->getOperands()));
  }

  void copy(Operation *op) {
    if (!slice.operations.contains(op) || isEarly(op))
      return;
    b.setLoc(op->getLoc());
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      SmallVector<Value> bounds = copiesOf(loop->getOperands().take_front(3));
      auto copied = scf::ForOp::create(
          b, bounds[0], bounds[1], bounds[2], stateOf(op, loop.getInitArgs()),
          [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
      copies.map(loop.getInductionVar(), copied.getInductionVar());
      receive(op, loop.getRegionIterArgs(), copied.getRegionIterArgs());
      copyBody(*loop.getBody(), *copied.getBody());
      receive(op, op->getResults(), copied.getResults());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      SmallVector<Value> before = cursors, like = neededOf(op, op->getResults());
      like.append(cursors);
      auto copied = scf::IfOp::create(b, ValueRange(like).getTypes(), copyOf(branch.getCondition()),
                                      /*addThenBlock=*/true, /*addElseBlock=*/true);
      copyBody(*branch.thenBlock(), *copied.thenBlock());
      cursors = before;
      if (auto end = OpBuilder::atBlockEnd(copied.elseBlock()); !branch.elseBlock())
        scf::YieldOp::create(end, op->getLoc(), cursors);
      else
        copyBody(*branch.elseBlock(), *copied.elseBlock());
      receive(op, op->getResults(), copied.getResults());
    } else {
      clone(op);
    }
  }

  const PipePlan &plan;
  Rings &pipes;
  bool isProducer;
  const Slice &slice;
  Emitter b;
  IRMapping copies;
  /// A stage and a phase for each ring.
  SmallVector<Value> cursors;
};

} // namespace

tw::WarpSpecializeOp partition(const PipePlan &plan, int64_t capacity, int64_t registers) {
  Rings pipes(plan, capacity);
  SmallVector<Value> results = plan.results();
  Emitter b(plan.first);
  auto op = tw::WarpSpecializeOp::create(
      b, ValueRange(results).getTypes(), b.getDenseI32ArrayAttr(Architecture::kWarpGroup),
      b.getDenseI32ArrayAttr(static_cast<int32_t>(registers)), 2);
  PartitionBuilder(plan, pipes, op.getPartitions()[0]).run(results);
  PartitionBuilder(plan, pipes, op.getPartitions()[1]).run({});
  for (auto [inner, outer] : llvm::zip_equal(results, op.getResults()))
    inner.replaceAllUsesWith(outer);
  for (Operation *old = plan.last; old != op;)
    std::exchange(old, old->getPrevNode())->erase();
  eraseUnusedOperations(op->getParentOfType<tt::FuncOp>());
  return op;
}

} // namespace tilewright::nvidia
