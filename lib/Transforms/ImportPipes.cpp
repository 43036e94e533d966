#include "Analysis/Origins.h"
#include "Analysis/Views.h"
#include "Dialect/Diagnostics.h"
#include "Dialect/TT/Ops.h"
#include "Transforms/PipeMarkers.h"
#include "Transforms/Transforms.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright {

/// The most that a program may use on any GPU. It holds on the CPU too, where such kernels are
/// tried out.
static constexpr int64_t kSharedBytes = int64_t{227} << 10;

/// The calls that follow the marker, one for each partition, become the regions of one operation.
static LogicalResult formPartitions(Operation *marker) {
  DictionaryAttr attributes = markedAttributes(marker);
  auto warps = attributes ? attributes.getAs<DenseI32ArrayAttr>("warps") : nullptr;
  auto registers = attributes ? attributes.getAs<DenseI32ArrayAttr>("registers") : nullptr;
  SmallVector<Operation *> calls;
  for (Operation *op = marker; op && warps && std::ssize(calls) <= warps.size();
       op = op->getNextNode())
    if (isa<tt::CallOp>(op))
      calls.push_back(op);
  if (!warps || !registers || std::ssize(calls) <= warps.size())
    return marker->emitError("warp_specialize needs a call for each partition");

  ImplicitLocOpBuilder b(marker->getLoc(), calls.back());
  auto op =
      tw::WarpSpecializeOp::create(b, calls[0]->getResultTypes(), warps, registers, calls.size());
  calls[0]->replaceAllUsesWith(op);
  for (auto [call, partition] : llvm::zip_equal(calls, op.getPartitions())) {
    b.createBlock(&partition);
    call->moveBefore(tw::FinishOp::create(b, call->getResults()));
  }
  marker->erase();
  return success();
}

static SmallVector<OpOperand *> handlesOf(Operation *op) {
  if (isa<tw::PipeOp>(op))
    return llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
  if (auto view = dyn_cast<tw::ViewOp>(op); view && view.getPipe())
    return {&op->getOpOperands().front(), &op->getOpOperands().back()};
  if (isa<tw::ViewOp, tw::AcquireOp, tw::CommitOp, tw::WaitOp, tw::ReleaseOp>(op))
    return {&op->getOpOperand(0)};
  return {};
}

static LogicalResult resolveHandles(Operation *op) {
  for (OpOperand *handle : handlesOf(op)) {
    SmallVector<Value> origins = originsOf(handle->get(), forwardedFrom);
    if (origins.size() != 1)
      return op->emitError("which buffer or pipe this is must be known at compile time");
    handle->set(origins.front());
  }
  if (leaksBuffer(op))
    return op->emitError("pointers from local_ptr serve only to load and store");
  if (accessesBuffer(op) && !viewOf(op->getOperand(0)))
    return op->emitError("these pointers must come from one call of local_ptr: carry the slot or "
                         "its cursor through the loop or branch, and call local_ptr here");
  return success();
}

/// A buffer has slots if anything selects one, or if it could not be a tensor.
static void markStaged(tw::AllocOp buffer) {
  ArrayRef<int64_t> shape = buffer.getTensor().getShape();
  buffer.setStaged((!shape.empty() && !llvm::isPowerOf2_64(shape[0])) ||
                   llvm::any_of(buffer->getUsers(), [](Operation *user) {
                     auto view = dyn_cast<tw::ViewOp>(user);
                     return view ? view.getStage() != nullptr : isa<tw::PipeOp>(user);
                   }));
}

static LogicalResult hoistDeclarations(tt::FuncOp kernel) {
  auto declarations = findOperations(kernel, llvm::IsaPred<tw::AllocOp, tw::PipeOp>);
  for (Operation *op : llvm::reverse(declarations)) {
    if (auto buffer = dyn_cast<tw::AllocOp>(op))
      markStaged(buffer);
    else if (op->getParentOfType<LoopLikeOpInterface>())
      return op->emitError("a pipe cannot be made in a loop: make it once, and keep counting");
    // The front end declares a signal beside each pipe, in case that is drained.
    if (auto pipe = dyn_cast<tw::PipeOp>(op); pipe && pipe.getFields().empty() && op->use_empty())
      op->erase();
    else
      op->moveBefore(&kernel.front(), kernel.front().begin());
  }
  return success();
}

static LogicalResult checkSharedMemory(tt::FuncOp kernel) {
  int64_t bytes = 0;
  Operation *excess = nullptr;
  for (auto buffer : kernel.getOps<tw::AllocOp>())
    if (bytes += buffer.getBytes(); bytes > kSharedBytes && !excess)
      excess = buffer;
  if (!excess)
    return success();
  return excess->emitError("the buffers need ")
         << bytes << " bytes of shared memory, but a program may use " << kSharedBytes
         << Field{"required", bytes} << Field{"limit", kSharedBytes};
}

LogicalResult importPipes(ModuleOp module) {
  auto markers = findOperations(module, [](Operation *op) { return !markedName(op).empty(); });
  if (markers.empty())
    return success();
  for (Operation *marker : markers)
    if (markedName(marker) == tw::WarpSpecializeOp::getOperationName() &&
        failed(formPartitions(marker)))
      return failure();
  if (failed(flattenKernel(module)) || failed(convertFromMarkers(module)) ||
      module.walk([](Operation *op) { return WalkResult(resolveHandles(op)); }).wasInterrupted())
    return failure();
  for (auto kernel : module.getOps<tt::FuncOp>())
    if (failed(hoistDeclarations(kernel)) || failed(verify(kernel)) ||
        failed(checkSharedMemory(kernel)))
      return failure();
  return success();
}

} // namespace tilewright
