// Inductor keeps small indices in bytes, and wraps and asserts each one that it loads. LLVM then
// computes on them in 16 bits, which a GPU must extend again for each use, and packs the lanes of
// an assertion into a mask. That is a third of such a kernel's instructions.

#include "Analysis/Origins.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

/// With fewer in a thread, LLVM packs nothing.
constexpr int64_t kLeastLanes = 4;

static bool extendsBytes(Operation *op) {
  return getElementTypeOrSelf(op->getOperand(0)).isInteger(8) &&
         getElementTypeOrSelf(op->getResult(0)).isInteger(32);
}

void widenByteIndices(tt::FuncOp kernel, const SpecializeOptions &) {
  if (!containsOperation(kernel, llvm::IsaPred<tt::AssertOp>))
    return;
  // Asynchronous copies are among these accesses.
  SmallVector<Value> addresses;
  for (Operation *op : findOperations(kernel))
    if (!isa<tt::AssertOp>(op) && !isMemoryEffectFree(op) && op->getNumRegions() == 0)
      llvm::copy_if(op->getOperands(), std::back_inserter(addresses), [](Value operand) {
        return tt::holdsPointers(operand.getType()) || getElementTypeOrSelf(operand).isInteger(1);
      });
  // Triton must still see all that the width of an access rests on.
  DenseSet<Value> addressing = backwardSliceOf(addresses);
  SetVector<Value> indices;
  SmallVector<tt::AssertOp> assertions;
  for (auto assertion : findOperations<tt::AssertOp>(kernel)) {
    if (elementsPerThread(assertion->getOperand(0)) < kLeastLanes)
      continue;
    DenseSet<Value> tested = backwardSliceOf(assertion->getOperand(0));
    auto found = findOperations<arith::ExtSIOp>(kernel, [&](Operation *op) {
      return extendsBytes(op) && tested.contains(op->getResult(0)) &&
             !addressing.contains(op->getResult(0));
    });
    indices.insert_range(found);
    if (!found.empty())
      assertions.push_back(assertion);
  }
  for (Value index : indices) {
    remarkOnSchedule(index.getLoc(), true) << "indices: these bytes are held in 32 bits";
    Emitter b(index.getDefiningOp()->getNextNode());
    Value moved = moveInPtx(b, index);
    index.replaceAllUsesExcept(moved, moved.getDefiningOp());
  }
  for (tt::AssertOp assertion : assertions) {
    Emitter b(assertion);
    assertion->setOperand(0, moveInPtx(b, assertion->getOperand(0)));
  }
}

} // namespace tilewright::nvidia
