// Where a loop accumulates the reduction of a loaded block, and a thread holds several elements of
// a row, Triton lets each thread accumulate its own and reduces them after the loop. It checks
// neither that the two operations agree, nor that nothing else reads the total. A move in assembly
// between the two hides the pattern, and costs nothing.

#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/AxisInfo.h"
#include "GPU/Target/TritonOps.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The load that `block` is, once Triton has folded the selects that have no choice; or null.
static tt::LoadOp loadOf(Value block) {
  auto select = block.getDefiningOp<arith::SelectOp>();
  if (!select || !matchPattern(select.getCondition(), m_Constant()))
    return block.getDefiningOp<tt::LoadOp>();
  return loadOf(matchPattern(select.getCondition(), m_Zero()) ? select.getFalseValue()
                                                              : select.getTrueValue());
}

/// Whether Triton may take `reduce` for a step of a total, and be wrong to move it.
static bool mayBeMovedWrongly(tt::ReduceOp reduce) {
  auto loop = dyn_cast<scf::ForOp>(reduce->getParentOp());
  auto type = cast<RankedTensorType>(reduce->getOperand(0).getType());
  tt::LoadOp load = loadOf(reduce->getOperand(0));
  if (!loop || !load || reduce->getNumOperands() != 1 || !type.getElementType().isFloat() ||
      reduce.getAxis() == 0 || reduce.getAxis() + 1 != type.getRank() || !reduce->hasOneUse())
    return false;
  Operation *update = *reduce->user_begin();
  if (!update->hasOneUse() || !isa<scf::YieldOp>(*update->user_begin()))
    return false;
  if (update->getBlock() != loop.getBody())
    return true;

  unsigned slot = update->use_begin()->getOperandNumber();
  Value total = loop.getRegionIterArg(slot);
  // Triton also takes a thread's registers to run along rows.
  ValueFacts addresses = AxisInfo(loop->getParentOfType<tt::FuncOp>()).of(load.getPtr());
  return update->getName() != reduce->getRegion(0).front().front().getName() ||
         !total.hasOneUse() || *total.user_begin() != update || !loop.getResult(slot).hasOneUse() ||
         llvm::any_of(ArrayRef(addresses.axes).drop_back(),
                      [](AxisFacts along) { return along.contiguity > 1; });
}

void pinLoopReductions(ModuleOp module) {
  for (tt::ReduceOp reduce :
       llvm::filter_to_vector(findOperations<tt::ReduceOp>(module), mayBeMovedWrongly)) {
    emitRemark(reduce.getLoc(), "reduction pinned: Triton might move it out of its loop, wrongly");
    OpOperand &use = *reduce->use_begin();
    Emitter b(use.getOwner());
    use.set(moveInPtx(b, use.get()));
  }
}

} // namespace tilewright::nvidia
