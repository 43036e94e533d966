// Triton gives a column or a row the layout of the wider block beside it, in which threads hold
// copies of its elements. Triton 3.6 cannot scan all such layouts, and its histogram counts each
// copy in a thread.

#include "Dialect/TT/Ops.h"
#include "GPU/Layout/Proposals.h"
#include "GPU/Layout/Retag.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

void dropCopies(ModuleOp module) {
  Encodings encodings(module.getContext());
  for (Operation *op : findOperations(module, llvm::IsaPred<tt::ScanOp, tt::HistogramOp>)) {
    auto type = cast<RankedTensorType>(op->getOperand(0).getType());
    const LinearLayout *given = encodings.linear(encodings.of(op->getOperand(0)), type);
    bool isScan = isa<tt::ScanOp>(op);
    if (!given || (isScan ? canBeScanned(*given) : !llvm::is_contained(given->registers, 0U)))
      continue;
    emitRemark(op->getLoc(), "operand converted: Triton would mishandle its copies");
    unsigned warps = 1 << given->warps.size();
    convertAround(op, blockedLayouts(encodings, type.getShape(), warps).front(), encodings);
  }
}

} // namespace tilewright::nvidia
