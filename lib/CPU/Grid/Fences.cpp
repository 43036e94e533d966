// Atomics carry their own ordering. But kernels also pass data on in ways that have none:
//
//   writer                        reader
//   tl.store(data + i, x)         while tl.load(flag, volatile=True) == 0: pass
//   tl.store(flag, 1)             x = tl.load(data + i)
//
// That is right on a processor which keeps loads in order, and stores in order. Any other needs a
// fence between the two lines of each side.

#include "CPU/Grid/Waits.h"
#include "Dialect/Generics.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

/// Whether `op` looks for what another program has stored, with no ordering of its own.
static bool isPoll(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return !loop.getAfterBody()->getOps<tw::SpinOp>().empty();
  auto load = dyn_cast<tt::LoadOp>(op);
  return load && load.getIsVolatile();
}

void insertFences(tt::FuncOp kernel) {
  using Ordering = LLVM::AtomicOrdering;
  auto polls = findOperations(kernel, isPoll);
  if (polls.empty() && !containsOperation(kernel, llvm::IsaPred<tt::AtomicRMWOp, tt::AtomicCASOp>))
    return;

  for (Operation *poll : polls) {
    Emitter b(poll);
    b.setInsertionPointAfter(poll);
    LLVM::FenceOp::create(b, Ordering::acquire);
    if (auto loop = dyn_cast<scf::WhileOp>(poll)) {
      b.setInsertionPointToStart(loop.getAfterBody());
      LLVM::FenceOp::create(b, Ordering::acquire);
    }
  }
  kernel.walk([&](Operation *op) {
    Emitter b(op);
    if (isThreadBarrier(op))
      LLVM::FenceOp::create(b, Ordering::acq_rel);
    else if (isa<tt::StoreOp>(op) && !polls.empty() &&
             ShapedType::getNumElements(shapeOf(op->getOperand(1))) == 1)
      LLVM::FenceOp::create(b, Ordering::release);
  });
}

} // namespace tilewright
