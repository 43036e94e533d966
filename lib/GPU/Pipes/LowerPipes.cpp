// Triton puts barriers between the block loads and stores of a partition by itself. It does not see
// indexed ones, which are inline PTX, nor how long a `wgmma` or a copy runs: those we order here.

#include "GPU/Pipes/BufferUses.h"
#include "GPU/Pipes/Partitions.h"
#include "GPU/Pipes/Steps.h"
#include "GPU/Pipes/Turns.h"
#include "GPU/Pipes/Wgmma.h"
#include "GPU/Target/Architecture.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace tilewright::nvidia {
namespace {

constexpr int64_t kWarpGroup = Architecture::kWarpGroup, kMinRegisters = 24;

/// A worker that asks for registers which never come free would wait for ever.
LogicalResult checkResources(tw::WarpSpecializeOp op) {
  int64_t own = warpsOfModule(op);
  if (own % kWarpGroup != 0)
    return op.emitError("warp_specialize needs num_warps to be a multiple of 4, not ") << own;

  // As Triton does: the largest workers come first, and a warp group takes the most that any asks.
  SmallVector<int64_t> perWarp;
  for (int32_t size = *llvm::max_element(op.getWarps()); size > 0; size /= 2)
    for (auto [warps, registers] : llvm::zip_equal(op.getWarps(), op.getRegisters()))
      perWarp.append(warps == size ? warps : 0, (registers + 7) / 8 * 8);
  perWarp.resize(llvm::alignTo(perWarp.size(), kWarpGroup));
  int64_t total = own + std::ssize(perWarp), asked = own * kMinRegisters;
  if (total > Architecture::kMostWarps)
    return op.emitError("the partitions need ") << total << " warps, but a program has 32";
  for (auto *group = perWarp.begin(); group != perWarp.end(); group += kWarpGroup)
    asked += kWarpGroup * *std::max_element(group, group + kWarpGroup);
  auto limit = op->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>("ttg.maxnreg");
  int64_t available =
      total * (limit ? limit.getInt() : Architecture::kRegistersPerLane / total / 8 * 8);
  if (asked > available)
    return op.emitError("the partitions need at least ")
           << asked * 32 << " registers, but the program has " << available * 32;
  return success();
}

bool isIndexed(Operation *op) {
  if (auto load = dyn_cast<tw::LocalLoadOp>(op))
    return !load.getLanes().empty();
  auto store = dyn_cast<tw::LocalStoreOp>(op);
  return store && !store.getLanes().empty();
}

void awaitCopiesOut(Emitter &b) {
  createForeign(b, "ttng.async_tma_store_wait", {}, {},
                {{"pendings", b.getI32IntegerAttr(0)}, {"read_only", b.getUnitAttr()}});
}

/// Adds the fences and barriers that the accesses to one buffer need.
void orderAccesses(tw::AllocOp buffer, const InPlaceReads &reads) {
  SmallVector<Operation *> accesses = accessesOf(buffer), mmas;
  for (const auto &[mma, blocks] : reads)
    if (llvm::any_of(blocks, [&](LoadedBlock read) { return read.view.getAlloc() == buffer; }))
      mmas.push_back(mma);
  bool isCopiedOut = llvm::any_of(accesses, llvm::IsaPred<tw::CopyOutOp>);
  bool isCopiedIn = llvm::any_of(accesses, llvm::IsaPred<tw::CopyInOp>);
  // If one partition has the buffer to itself, a copy out may run until the next store.
  bool isPrivate = llvm::all_of(accesses, [&](Operation *access) {
    return workerOf(access) == workerOf(accesses.front()) && !accessedView(access).getPipe();
  });

  for (Operation *op : accesses) {
    auto isNear = [&](Operation *other) { return workerOf(other) == workerOf(op); };
    bool meetsIndexed =
        llvm::any_of(accesses, [&](Operation *other) { return isIndexed(other) && isNear(other); });
    Emitter before(op), after(op->getNextNode());
    if (isa<tw::LocalStoreOp>(op) && !isAsyncStore(op)) {
      if (isCopiedOut && isPrivate)
        awaitCopiesOut(before);
      if (meetsIndexed || llvm::any_of(mmas, isNear))
        syncWarps(before);
      if (isCopiedOut || isCopiedIn || !mmas.empty())
        fenceAsyncProxy(after);
      if (meetsIndexed)
        syncWarps(after);
    } else if (isa<tw::LocalLoadOp>(op) && isCopiedIn) {
      fenceAsyncProxy(after);
    } else if (isa<tw::CopyOutOp>(op)) {
      Region *worker = workerOf(op);
      Block *last = worker ? &worker->front() : buffer->getBlock();
      if (isPrivate)
        after.setInsertionPoint(last->getTerminator());
      awaitCopiesOut(after);
    }
  }
}

/// An indexed load if `value` is null, and otherwise a store.
Value accessLanes(Emitter &b, const SharedMemory &memory, Value stage, ValueRange lanes, Type type,
                  Value value) {
  auto integers = [&](unsigned bits) { return withElement(type, b.getIntegerType(bits)); };
  Value first = memory.address(b, stage);
  if (isa<RankedTensorType>(type))
    first = tt::SplatOp::create(b, integers(32), first);
  SmallVector<Value> operands{b.add(first, memory.layout().permute(b, lanes[0])),
                              b.resize(lanes[1], integers(32), /*isSigned=*/false)};
  unsigned bits = elementBits(type);
  Type inRegister = integers(std::max(bits, 16U));
  StringRef guard = ".reg .pred on; setp.ne.b32 on, $2, 0; @on ";
  if (!value) {
    Value raw = runPtx(b, guard + "ld.shared.b" + Twine(bits) + " $0, [$1];", operands, inRegister);
    return tt::BitcastOp::create(b, type, b.resize(raw, integers(bits)));
  }
  operands.push_back(b.resize(tt::BitcastOp::create(b, integers(bits), value), inRegister));
  return runPtx(b, guard + "st.shared.b" + Twine(bits) + " [$1], $3;", operands, integers(32));
}

/// Masked lanes become zeros.
void copyAsync(Emitter &b, Source source, const SharedMemory &memory, Value stage) {
  auto load = cast<tt::LoadOp>(source.op);
  SmallVector<Value> operands{
      load.getPtr(), memory.block(b, stage, {}, memory.layout().shape, source.isTransposed)};
  if (load.getMask())
    operands.push_back(load.getMask());
  createForeign(b, "ttg.async_copy_global_to_local", operands,
                OpaqueType::get(b.getStringAttr("ttg"), "async.token"),
                {{"operandSegmentSizes", b.getDenseI32ArrayAttr({1, 1, !!load.getMask(), 0})}});
}

/// If the buffers are needed in one set of partitions alone, Triton can have their memory outside.
tw::WarpSpecializeOp soleUserOfBuffers(tt::FuncOp kernel) {
  auto forks = findOperations<tw::WarpSpecializeOp>(kernel);
  bool isOneFork = forks.size() == 1 && !forks[0]->getParentOfType<LoopLikeOpInterface>() &&
                   !containsOperation(kernel, [&](Operation *op) {
                     return isa<tw::CopyOutOp>(op) ||
                            ((accessedView(op) || (tw::Slot::of(op) && !isa<tw::ViewOp>(op))) &&
                             !forks[0]->isAncestor(op));
                   });
  return isOneFork ? forks[0] : nullptr;
}

/// A derived producer has written nothing that the kernel waits for, and runs once. If it stayed
/// for Triton's word to end, `racecheck` would take that word for a race. Barriers count a thread
/// that has exited as arrived.
void endProducer(tw::WarpSpecializeOp fork) {
  Emitter b(fork.getPartitions().back().front().getTerminator());
  runPtx(b,
         "cp.async.wait_all; setmaxnreg.dec.sync.aligned.u32 " + Twine(kMinRegisters) + "; exit;",
         {});
}

class Lowering {
public:
  explicit Lowering(tt::FuncOp kernel) : kernel(kernel) {}

  void run() {
    tw::WarpSpecializeOp only = soleUserOfBuffers(kernel);
    Emitter b(only ? only : &kernel.front().front());
    for (auto buffer : kernel.getOps<tw::AllocOp>())
      buffers.try_emplace(buffer, b, SharedLayout::of(buffer));
    for (auto pipe : kernel.getOps<tw::PipeOp>())
      pipes.try_emplace(pipe, b, pipe);
    InPlaceReads reads = readInPlace(kernel, buffers);
    std::optional<SharedMemory> turns;
    bool hasProducer = only && containsOperation(only, isAsyncStore);
    if (hasProducer)
      turns = takeTurns(b, only);
    fenceAsyncProxy(b);
    // Partitions begin with a barrier of their own.
    if (!hasProducer)
      syncWarps(b);

    overlapMmas(reads, pipes);
    for (auto buffer : kernel.getOps<tw::AllocOp>())
      orderAccesses(buffer, reads);
    if (only && kernel->getParentOp()->hasAttr(kProducerAttr))
      endProducer(only);
    b.setInsertionPoint(only ? only->getNextNode() : kernel.front().getTerminator());
    syncWarps(b);
    for (const PipeBarriers &barriers : llvm::make_second_range(pipes))
      barriers.finish(b);
    for (const SharedMemory &memory : llvm::make_second_range(buffers))
      memory.deallocate(b);
    if (turns)
      turns->deallocate(b);

    // Users go before what they use.
    kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (!isa_and_nonnull<tw::TWDialect>(op->getDialect()) ||
          isa<tw::WarpSpecializeOp, tw::FinishOp>(op))
        return;
      if (Value value = lower(op); !op->use_empty())
        op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    });
    eraseUnusedOperations(kernel);
  }

private:
  Value lower(Operation *op) {
    Emitter b(op);
    if (isa<tw::AllocOp, tw::PipeOp>(op))
      return b.zero(b.getI32Type());
    // Pointers now only serve to measure offsets from their view.
    if (auto view = dyn_cast<tw::ViewOp>(op))
      return tt::IntToPtrOp::create(b, view.getType(), b.i64(0));
    tw::ViewOp view = accessedView(op);
    if (!view)
      return pipes.find(op->getOperand(0).getDefiningOp())->second.lower(op);

    const SharedMemory &memory = buffers.find(view.getAlloc())->second;
    Value stage = view.getStage();
    auto block = [&](auto access, Type type) {
      return memory.block(b, stage, access.getOriginAttr(), cast<ShapedType>(type).getShape());
    };
    if (auto load = dyn_cast<tw::LocalLoadOp>(op))
      return isIndexed(op)
                 ? accessLanes(b, memory, stage, load.getLanes(), load.getType(), {})
                 : createForeign(b, "ttg.local_load", block(load, load.getType()), load.getType())
                       ->getResult(0);
    if (auto store = dyn_cast<tw::LocalStoreOp>(op)) {
      Value value = store.getValue();
      if (isIndexed(op))
        accessLanes(b, memory, stage, store.getLanes(), value.getType(), value);
      else if (isAsyncStore(op))
        copyAsync(b, Source::of(value), memory, stage);
      else
        createForeign(b, "ttg.local_store", {value, block(store, value.getType())});
      return {};
    }
    SmallVector<Value> operands = op->getOperands().drop_front();
    if (isa<tw::CopyOutOp>(op)) {
      operands.push_back(memory.slot(b, stage));
      createForeign(b, "ttng.async_tma_copy_local_to_global", operands);
      return {};
    }
    const PipeBarriers &barriers = pipes.find(view.getPipe().getDefiningOp())->second;
    operands.append({barriers.expect(op, stage, memory.layout().slotBytes()), memory.slot(b, stage),
                     b.boolean(true)});
    auto rank = static_cast<int32_t>(cast<tw::CopyInOp>(op).getOffsets().size());
    createForeign(b, "ttng.async_tma_copy_global_to_local", operands, {},
                  {{"operandSegmentSizes", b.getDenseI32ArrayAttr({1, rank, 0, 1, 1, 1})}});
    return {};
  }

  tt::FuncOp kernel;
  Buffers buffers;
  Pipes pipes;
};

} // namespace

LogicalResult lowerPipes(tt::FuncOp kernel, unsigned triton) {
  if (warpsOfModule(kernel) == 0)
    return kernel.emitError("a kernel needs its layouts before its pipes are lowered");
  if (kernel.walk([](tw::WarpSpecializeOp op) { return WalkResult(checkResources(op)); })
          .wasInterrupted())
    return failure();
  Lowering(kernel).run();
  lowerWarpSpecialization(kernel, triton);
  return success();
}

} // namespace tilewright::nvidia
