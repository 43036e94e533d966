// A reshape that may reorder only renames registers, so its order depends on the layout. Kernels
// count on two of them to agree, and so does Triton's own `tl.reduce((x, i), None, ...)`. A wider
// load of one operand would pair the wrong elements. The same goes for `cat`.

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whether `user` gives the same for any order of the elements of its operand.
static bool ignoresOrder(Operation *user) {
  return isa<tt::ReduceOp, tt::HistogramOp>(user) && user->getNumOperands() == 1 &&
         cast<RankedTensorType>(user->getOperand(0).getType()).getRank() == 1;
}

static bool showsOrder(Operation *op) {
  auto reshape = dyn_cast<tt::ReshapeOp>(op);
  return (reshape ? reshape.getAllowReorder() : isa<tt::CatOp>(op)) &&
         !llvm::all_of(op->getUsers(), ignoresOrder);
}

static Value concatenate(tt::CatOp cat) {
  Emitter b(cat);
  RankedTensorType type = cat.getType();
  int64_t half = type.getNumElements() / 2;
  Value pairs = tt::JoinOp::create(b, type.clone({half, 2}), cat.getLhs(), cat.getRhs());
  Value halves = tt::TransOp::create(b, type.clone({2, half}), pairs, ArrayRef{1, 0});
  return tt::ReshapeOp::create(b, type, halves);
}

void keepElementsInOrder(ModuleOp module) {
  for (Operation *op : findOperations(module, showsOrder)) {
    emitRemark(op->getLoc(), "order kept: it would otherwise depend on the layout");
    if (auto reshape = dyn_cast<tt::ReshapeOp>(op))
      reshape.setAllowReorder(false);
    else if (auto cat = cast<tt::CatOp>(op); cat.getType().getRank() == 1)
      replaceOperation(cat, concatenate(cat));
  }
}

} // namespace tilewright::nvidia
