#include "CPU/Memory/Transforms.h"
#include "Dialect/Emitter.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;

namespace tilewright {
namespace {

/// The limit for each thread. Triton's largest block takes 8 MiB.
constexpr int64_t kLargestArena = int64_t(1) << 30;

struct Buffer {
  memref::AllocOp allocation;
  /// Positions in the kernel, both included.
  unsigned born, dies;
  int64_t bytes, offset = 0;
};

/// Looks through casts and loops, which only ever pass their own buffers on.
Value underlying(Value buffer) {
  while (true) {
    auto argument = dyn_cast<BlockArgument>(buffer);
    Operation *owner = argument ? argument.getOwner()->getParentOp() : buffer.getDefiningOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner))
      buffer =
          (argument ? loop.getTiedLoopInit(argument) : loop.getTiedLoopInit(cast<OpResult>(buffer)))
              ->get();
    else if (isa<memref::CastOp>(owner))
      buffer = owner->getOperand(0);
    else
      return buffer;
  }
}

bool isSameView(Value first, Value second) {
  first = underlying(first);
  second = underlying(second);
  auto a = first.getDefiningOp<memref::SubViewOp>(), b = second.getDefiningOp<memref::SubViewOp>();
  return first == second ||
         (a && b && a.getType() == b.getType() &&
          isEqualConstantIntOrValueArray(a.getMixedOffsets(), b.getMixedOffsets()) &&
          isSameView(a.getSource(), b.getSource()));
}

SmallVector<Buffer> findBuffers(func::FuncOp kernel) {
  // In post-order, a loop comes after everything in it.
  DenseMap<Operation *, unsigned> position;
  kernel.walk([&](Operation *op) { position.try_emplace(op, position.size()); });

  BufferViewFlowAnalysis aliases(kernel);
  SmallVector<Buffer> buffers;
  kernel.walk([&](memref::AllocOp allocation) {
    Buffer buffer{allocation, position[allocation], position[allocation], 0};
    bool isWritten = false;
    // NOLINTNEXTLINE(custom-hash-order): any order gives the same answer
    for (Value alias : aliases.resolve(allocation))
      for (OpOperand &use : alias.getUses()) {
        auto writer = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
        isWritten |= writer ? writer.isDpsInit(&use)
                            : isa<memref::StoreOp, tw::AddressOfOp, tw::RecallOp>(use.getOwner());
        // A use inside a loop lasts until the loop ends.
        Operation *user = allocation->getBlock()->findAncestorOpInBlock(*use.getOwner());
        buffer.dies = std::max(buffer.dies, position[user ? user : kernel]);
      }
    // One more line keeps large buffers from all starting in the same set of the cache.
    int64_t bytes = allocation.getType().getNumElements() * elementBytes(allocation.getType());
    if (isWritten)
      buffer.bytes = llvm::alignTo(bytes + (bytes >= 1024 ? 1 : 0), Target::kCacheLineBytes);
    buffers.push_back(buffer);
  });
  return buffers;
}

/// First fit, in order of birth. Gives the size of the arena.
int64_t place(MutableArrayRef<Buffer> buffers) {
  SmallVector<Buffer *> live; // by offset
  int64_t size = 0;
  for (Buffer &buffer : buffers) {
    llvm::erase_if(live, [&](Buffer *other) { return other->dies < buffer.born; });
    auto *next = live.begin();
    for (; next != live.end() && buffer.offset + buffer.bytes > (*next)->offset; ++next)
      buffer.offset = (*next)->offset + (*next)->bytes;
    live.insert(next, &buffer);
    size = std::max(size, buffer.offset + buffer.bytes);
  }
  return size;
}

} // namespace

LogicalResult bufferizeIntoArena(func::FuncOp kernel) {
  bufferization::BufferizationOptions options;
  bufferization::BufferizationState state;
  if (failed(bufferization::bufferizeOp(kernel, options, state)))
    return failure();
  // A tile is computed where it belongs, so writing it back moves nothing.
  WalkResult copies = kernel.walk([](memref::CopyOp copy) {
    if (!isSameView(copy.getSource(), copy.getTarget()))
      return WalkResult(copy.emitError("a tensor was not computed in its destination"));
    copy.erase();
    return WalkResult::advance();
  });
  if (copies.wasInterrupted())
    return failure();
  eraseUnusedOperations(kernel);

  SmallVector<Buffer> buffers = findBuffers(kernel);
  int64_t bytes = place(buffers);
  if (bytes > kLargestArena)
    return kernel.emitError("the kernel's temporary blocks need ")
           << llvm::divideCeil(bytes, 1 << 20) << " MiB in each thread, and the limit is "
           << (kLargestArena >> 20) << " MiB: use smaller blocks";
  auto type = MemRefType::get(bytes, IntegerType::get(kernel.getContext(), 8));
  if (failed(kernel.insertArgument(kernel.getNumArguments(), type, {}, kernel.getLoc())))
    return failure();
  kernel.walk([](memref::DeallocOp op) { op.erase(); });
  for (Buffer &buffer : buffers) {
    Emitter b(buffer.allocation);
    buffer.allocation.replaceAllUsesWith(
        memref::ViewOp::create(b, buffer.allocation.getType(), kernel.getArguments().back(),
                               b.index(buffer.offset), ValueRange())
            .getResult());
    buffer.allocation.erase();
  }
  return success();
}

} // namespace tilewright
