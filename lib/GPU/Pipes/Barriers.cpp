#include "GPU/Pipes/Barriers.h"

#include "GPU/Pipes/BufferUses.h"
#include "GPU/Target/TritonOps.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The arrivals of one party, shared equally among its warps, however many it has.
static constexpr int64_t kArrivals = 32;

static int64_t warpsAt(Operation *op) {
  if (Region *worker = workerOf(op))
    return cast<tw::WarpSpecializeOp>(worker->getParentOp())
        .getWarps()[worker->getRegionNumber() - 1];
  return warpsOfModule(op);
}

/// PTX that sets the predicate `one` in one lane, once all lanes are done with shared memory.
static constexpr StringLiteral kElect =
    ".reg .pred one; bar.warp.sync 0xffffffff; elect.sync _|one, 0xffffffff; ";

/// PTX by which that lane arrives at barrier `$1`.
static std::string arrival(Operation *near) {
  return ("@one mbarrier.arrive.shared::cta.b64 _, [$1], " + Twine(kArrivals / warpsAt(near)) + ";")
      .str();
}

static void waitFor(Emitter &b, ValueRange barrierAndParity) {
  runPtx(b,
         ".reg .pred ready; again: mbarrier.try_wait.parity.shared::cta.b64 ready, [$1], $2; "
         "@!ready bra.uni again;",
         barrierAndParity);
}

/// PTX that sets the predicate `first` in one of any `warps` warps in a row.
static std::string pickThread(int64_t warps) {
  return (".reg .pred first; .reg .b32 thread; mov.u32 thread, %tid.x; and.b32 thread, thread, " +
          Twine(warps * 32 - 1) + "; setp.eq.u32 first, thread, 0; ")
      .str();
}

/// An access to a slot of `pipe` that passes `test`, or null.
static Operation *findAccess(tw::PipeOp pipe, function_ref<bool(Operation *)> test) {
  for (Operation *view : pipe->getUsers())
    if (auto found = llvm::find_if(view->getUsers(), test); found != view->user_end())
      return *found;
  return nullptr;
}

PipeBarriers::PipeBarriers(Emitter &b, tw::PipeOp pipe)
    : capacity(pipe.getCapacity()), words(b, {3 * capacity, {1}, b.getI64Type()}),
      isEverClosed(llvm::any_of(pipe->getUsers(),
                                [](Operation *user) {
                                  auto commit = dyn_cast<tw::CommitOp>(user);
                                  return commit && commit.getClosing();
                                })),
      receivesCopies(findAccess(pipe, llvm::IsaPred<tw::CopyInOp>)) {
  if (Operation *copy = findAccess(pipe, isAsyncStore))
    copyingThreads = 32 * warpsAt(copy);
  for (int64_t number = 0; number < capacity; ++number) {
    Value stage = b.integer(b.getI32Type(), number);
    // A new barrier counts as having completed an odd phase, and so is taken for the last commit.
    runPtx(b,
           pickThread(warpsAt(pipe)) + "@first mbarrier.init.shared::cta.b64 [$1], " +
               Twine(kArrivals + copyingThreads) + "; @first mbarrier.init.shared::cta.b64 [$2], " +
               Twine(kArrivals * pipe.getReaders().size()) + "; @first st.shared.b32 [$3], 1;",
           {address(b, Full, stage), address(b, Empty, stage), address(b, LastCommit, stage)});
  }
}

Value PipeBarriers::index(Emitter &b, Field field, Value stage) const {
  return b.add(stage, field * capacity);
}

Value PipeBarriers::address(Emitter &b, Field field, Value stage) const {
  return words.address(b, index(b, field, stage));
}

SmallVector<Value> PipeBarriers::awaited(Emitter &b, Operation *step) const {
  // The writer waits for the lap before its own, which on the first lap has already ended.
  bool isReader = isa<tw::WaitOp>(step);
  Value phase = isReader ? step->getOperand(2) : b.negate(step->getOperand(2));
  return {address(b, isReader ? Full : Empty, step->getOperand(1)),
          b.resize(phase, b.getI32Type(), /*isSigned=*/false)};
}

Value PipeBarriers::lower(Operation *step) const {
  Emitter b(step);
  Value stage = step->getOperand(1);
  auto commit = dyn_cast<tw::CommitOp>(step);
  if (commit && copyingThreads > 0)
    runPtx(b, "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$1];", address(b, Full, stage));
  if (commit && (isEverClosed || receivesCopies)) {
    // Bit 0 is the phase, and bit 1 says that the slot is closed.
    Value phase = b.resize(commit.getPhase(), b.getI32Type(), /*isSigned=*/false);
    runPtx(b, kElect + "@one st.shared.b32 [$2], $3; " + arrival(step),
           {address(b, Full, stage), address(b, LastCommit, stage),
            b.add(phase, commit.getClosing() ? 2 : 0)});
  } else if (commit || isa<tw::ReleaseOp>(step)) {
    runPtx(b, kElect + arrival(step), address(b, commit ? Full : Empty, stage));
  } else {
    waitFor(b, awaited(b, step));
  }
  if (step->use_empty())
    return {};
  if (!isEverClosed)
    return b.boolean(false);
  Value last = runPtx(b, "ld.shared.b32 $0, [$1];", address(b, LastCommit, stage));
  return b.compare(Emitter::Predicate::uge, last, 2);
}

Value PipeBarriers::expect(Operation *copy, Value stage, int64_t bytes) const {
  Emitter b(copy);
  runPtx(b,
         pickThread(warpsAt(copy)) + "@first mbarrier.expect_tx.shared::cta.b64 [$1], " +
             Twine(bytes) + ";",
         address(b, Full, stage));
  return words.slot(b, index(b, Full, stage));
}

void PipeBarriers::finish(Emitter &b) const {
  for (int64_t number = 0; receivesCopies && number < capacity; ++number) {
    Value stage = b.integer(b.getI32Type(), number);
    Value phase =
        runPtx(b, "ld.shared.b32 $0, [$1]; and.b32 $0, $0, 1;", address(b, LastCommit, stage));
    waitFor(b, {address(b, Full, stage), phase});
  }
  words.deallocate(b);
}

Value PipeBarriers::nothingOwed(Emitter &b) { return b.integer(b.getI32Type(), -1); }

Value PipeBarriers::owe(tw::ReleaseOp release) const {
  Emitter b(release);
  return address(b, Empty, release.getStage());
}

static std::string payment(Operation *near) {
  return (kElect + "setp.ne.and.s32 one, $1, -1, one; " + arrival(near)).str();
}

void PipeBarriers::pay(Emitter &b, Operation *near, Value owed) { runPtx(b, payment(near), owed); }

Value PipeBarriers::payUnlessReady(Operation *step, Value owed) const {
  Emitter b(step);
  SmallVector<Value> operands{owed};
  llvm::append_range(operands, awaited(b, step));
  return runPtx(b,
                ".reg .pred ready; mbarrier.test_wait.parity.shared::cta.b64 ready, [$2], $3; "
                "@ready bra.uni done; wgmma.wait_group.sync.aligned 0; " +
                    payment(step) + " done: selp.b32 $0, $1, -1, ready;",
                operands);
}

} // namespace tilewright::nvidia
