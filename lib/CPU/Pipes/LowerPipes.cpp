// For each stage of a pipe, the writer and each reader have a counter of their steps: taking
// the slot (acquire, wait) makes it odd, and handing it on (commit, release) makes it even. So bit
// 0 says whether the party holds the slot, and bit 1 is the phase of its present or next turn.

#include "CPU/Pipes/LowerPipes.h"

#include "Analysis/DescriptorBoundary.h"
#include "Analysis/Places.h"
#include "Analysis/Views.h"
#include "ToLinalg/TritonToLinalg.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {
namespace {

using Predicate = Emitter::Predicate;
using Party = std::optional<uint32_t>;

constexpr int64_t kCounterBytes = 4;

/// A line of a `tw.fail`, such as "file:7: deadlock: the writer acquires stage {} of pipe 'a'...".
std::string describe(Operation *op, tw::Slot slot, StringRef fault, StringRef verb,
                     StringRef rest) {
  std::string party = slot.reader ? "the reader" : "the writer";
  if (slot.reader)
    if (auto name = cast<StringAttr>(slot.pipe.getReaders()[*slot.reader]); !name.empty())
      party = "reader '" + name.str() + "'";
  return atLineOf(op, fault + ": " + party + " " + verb + " stage {} of pipe '" +
                          slot.pipe.getLabel() + "'" + rest);
}

void failIf(Emitter &b, Value condition, ArrayRef<StringRef> lines, ValueRange numbers) {
  b.branch(condition, {}, [&] {
    tw::FailOp::create(b, b.getStrArrayAttr(lines), numbers);
    return SmallVector<Value>();
  });
}

class PipeLowering {
public:
  explicit PipeLowering(tt::FuncOp kernel) : kernel(kernel), scratch(kernel), b(kernel) {}

  LogicalResult run() {
    SmallVector<Operation *> operations = findOperations(kernel);
    for (Operation *op : operations) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      lower(op);
    }
    for (Operation *op : llvm::reverse(operations))
      if (isa<tw::AllocOp, tw::PipeOp, tw::ViewOp>(op) || tw::Slot::of(op))
        retire(op);

    // A segment can keep numbers and pointers for another, but no block pointer.
    if (failed(decouplePointers(kernel)) || failed(expandBlockPointers(kernel)))
      return failure();
    kernel.walk([](Operation *op) { op->removeAttr(kDescriptorBoundary); });
    for (tw::WarpSpecializeOp op : findOperations<tw::WarpSpecializeOp>(kernel))
      runRoundRobin(op, scratch);
    eraseUnusedOperations(kernel);
    return success();
  }

private:
  void lower(Operation *op) {
    if (auto buffer = dyn_cast<tw::AllocOp>(op))
      offsets[buffer] = scratch.reserve(buffer.getBytes());
    else if (auto pipe = dyn_cast<tw::PipeOp>(op))
      declare(pipe);
    else if (auto view = dyn_cast<tw::ViewOp>(op))
      locate(view);
    else if (std::optional<tw::Slot> slot = tw::Slot::of(op))
      step(op, *slot);
    else if (accessesBuffer(op))
      checkAccess(op);
    else if (isa<tw::WarpSpecializeOp>(op))
      reportDeadlock(op);
  }

  void retire(Operation *op) {
    if (op->getNumResults() != 0 && !op->use_empty()) {
      // A handle may still ride along in a loop.
      Value value = replacements.lookup(op);
      op->getResult(0).replaceAllUsesWith(value ? value : Emitter(op).zero(b.getI32Type()));
    }
    op->erase();
  }

  Value number(int64_t value) { return b.integer(b.getI32Type(), value); }
  Value read(Value address) { return Scratch::load(b, address, b.getI32Type()); }

  /// A stage has its closing flag, the writer's counter, and a counter for each reader.
  static int64_t countersPerStage(tw::PipeOp pipe) { return 2 + std::ssize(pipe.getReaders()); }

  Value flagOf(tw::Slot slot) {
    Value stage = b.resize(slot.stage, b.getI64Type());
    return b.add(scratch.address(b, offsets[slot.pipe]),
                 b.mul(stage, countersPerStage(slot.pipe) * kCounterBytes));
  }

  Value counterOf(tw::Slot slot, Party party) {
    return b.add(flagOf(slot), (party ? 2 + *party : 1) * kCounterBytes);
  }

  void declare(tw::PipeOp pipe) {
    auto counters = RankedTensorType::get(
        static_cast<int64_t>(llvm::PowerOf2Ceil(countersPerStage(pipe) * pipe.getCapacity())),
        b.getI32Type());
    offsets[pipe] = scratch.reserve(counters);
    Scratch::store(b, scratch.address(b, offsets[pipe]), b.integer(counters, 0));
  }

  void locate(tw::ViewOp view) {
    Value address = scratch.address(b, offsets[view.getAlloc()]);
    if (view.getStage())
      address = b.add(address, b.mul(b.resize(view.getStage(), b.getI64Type()), bytesOf(view)));
    replacements[view] = tt::IntToPtrOp::create(b, view.getType(), address);
  }

  static int64_t bytesOf(tw::ViewOp view) {
    return ShapedType::getNumElements(view.getShape()) * elementBytes(view.getAlloc().getTensor());
  }

  Value isTurn(tw::Slot slot, Value counter) {
    Value phase = b.compare(Predicate::ne, b.both(counter, number(2)), 0);
    return b.compare(Predicate::eq, phase, slot.phase);
  }

  Value holds(tw::Slot slot) {
    Value counter = read(counterOf(slot, slot.reader));
    // The writer of a one-shot pipe holds each slot from the start.
    if (slot.pipe.getOneShot() && !slot.reader)
      return b.both(b.compare(Predicate::eq, counter, 0), isTurn(slot, counter));
    return b.both(b.resize(counter, b.getI1Type()), isTurn(slot, counter));
  }

  /// Whether the other side has handed the slot on, for the turn that this party asks for.
  Value isReady(tw::Slot slot) {
    auto turns = [&](Party party) { return b.both(read(counterOf(slot, party)), number(~1)); };
    Value own = turns(slot.reader), ready = isTurn(slot, own);
    if (slot.reader)
      return b.both(ready, b.compare(Predicate::ne, own, turns(std::nullopt)));
    for (uint32_t reader = 0; reader < slot.pipe.getReaders().size(); ++reader)
      ready = b.both(ready, b.compare(Predicate::eq, own, turns(reader)));
    return ready;
  }

  void require(Value condition, StringRef line, Value shown) {
    failIf(b, b.negate(condition), line, shown);
  }

  void block(Operation *op, tw::Slot slot) {
    std::string line =
        slot.reader ? describe(op, slot, "deadlock", "waits for", ", which is never committed")
                    : describe(op, slot, "deadlock", "acquires", ", which is never released");
    if (!op->getParentOfType<tw::WarpSpecializeOp>())
      return require(isReady(slot), line, slot.stage);
    int64_t cell = scratch.reserve(b.getI32Type());
    blockers.emplace_back(line, cell);
    suspendUntil(b, [&] {
      Value ready = isReady(slot);
      Scratch::store(b, scratch.address(b, cell), b.select(ready, number(-1), slot.stage));
      return ready;
    });
  }

  void step(Operation *op, tw::Slot slot) {
    require(b.compare(Predicate::ult, slot.stage, slot.pipe.getCapacity()),
            atLineOf(op, "negative position in pipe '" + slot.pipe.getLabel() + "'"), number(0));
    bool takes = isa<tw::AcquireOp, tw::WaitOp>(op);
    if (takes)
      block(op, slot);
    else if (slot.reader)
      require(holds(slot), describe(op, slot, "release without a wait", "does not hold", ""),
              slot.stage);
    else if (slot.pipe.getOneShot())
      require(holds(slot), describe(op, slot, "second commit", "refills", ", which is one-shot"),
              slot.stage);
    else
      require(holds(slot), describe(op, slot, "commit without an acquire", "does not hold", ""),
              slot.stage);

    Value counter = counterOf(slot, slot.reader);
    Scratch::store(b, counter, b.add(b.either(read(counter), number(1)), takes ? 0 : 1));
    if (auto commit = dyn_cast<tw::CommitOp>(op))
      Scratch::store(b, flagOf(slot), number(commit.getClosing() ? 1 : 0));
    if (isa<tw::WaitOp>(op))
      replacements[op] = b.resize(read(flagOf(slot)), b.getI1Type());
  }

  void checkAccess(Operation *op) {
    Value pointers = op->getOperand(0);
    tw::ViewOp view = viewOf(pointers);
    if (std::optional<tw::Slot> slot = tw::Slot::of(view)) {
      StringRef fault = slot->reader ? "use after release" : "use after commit";
      StringRef verb = isa<tt::LoadOp>(op) ? "reads" : "writes";
      require(holds(*slot), describe(op, *slot, fault, verb, ", which it does not hold"),
              slot->stage);
    } else if (view.getStage()) {
      require(b.compare(Predicate::ult, view.getStage(), view.getAlloc().getTensor().getDimSize(0)),
              atLineOf(op, "the buffer has no such slot"), number(0));
    }
    if (!blockOrigin(pointers))
      checkBounds(op, view);
  }

  void checkBounds(Operation *op, tw::ViewOp view) {
    Value pointers = op->getOperand(0);
    Type addresses = withElement(pointers.getType(), b.getI64Type());
    Value first = tt::PtrToIntOp::create(b, b.getI64Type(), view);
    if (isa<RankedTensorType>(addresses))
      first = tt::SplatOp::create(b, addresses, first);
    Value offsets = b.sub(tt::PtrToIntOp::create(b, addresses, pointers), first);
    Value isFine = b.compare(Predicate::ult, offsets, bytesOf(view));
    Value mask = tt::maskOf(op);
    tt::AssertOp::create(b, mask ? b.either(isFine, b.negate(mask)) : isFine,
                         "an index of local_ptr lies outside its buffer");
  }

  /// Called after all that is inside `op`. A blocked partition has left its stage in a cell.
  void reportDeadlock(Operation *op) {
    SmallVector<StringRef> lines;
    for (auto &[line, cell] : blockers) {
      lines.push_back(line);
      Scratch::store(b, scratch.address(b, cell), number(-1));
    }
    b.setInsertionPointAfter(op);
    SmallVector<Value> stages;
    Value isStuck = b.boolean(false);
    for (int64_t cell : llvm::make_second_range(blockers)) {
      stages.push_back(read(scratch.address(b, cell)));
      isStuck = b.either(isStuck, b.compare(Predicate::sge, stages.back(), 0));
    }
    failIf(b, isStuck, lines, stages);
    blockers.clear();
  }

  tt::FuncOp kernel;
  Scratch scratch;
  Emitter b;
  DenseMap<Operation *, int64_t> offsets;
  DenseMap<Operation *, Value> replacements;
  SmallVector<std::pair<std::string, int64_t>> blockers;
};

} // namespace

LogicalResult lowerPipesToCoroutines(ModuleOp module) {
  for (auto kernel : module.getOps<tt::FuncOp>())
    if (containsOperation(kernel, llvm::IsaPred<tw::AllocOp, tw::PipeOp, tw::WarpSpecializeOp>) &&
        failed(PipeLowering(kernel).run()))
      return failure();
  return success();
}

} // namespace tilewright
