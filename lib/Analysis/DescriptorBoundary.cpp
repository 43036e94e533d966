#include "Analysis/DescriptorBoundary.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright {

static LogicalResult verifyBoundary(Operation *op, Attribute boundary) {
  auto complain = [&] { return op->emitOpError() << kDescriptorBoundary << ' '; };
  if (!isa<scf::ForOp, scf::WhileOp>(op))
    return complain() << "belongs on scf.for or scf.while";
  auto slots = dyn_cast<DenseI32ArrayAttr>(boundary);
  if (!slots)
    return complain() << "must be an array<i32>";
  ValueRange inits = cast<LoopLikeOpInterface>(op).getInits();
  llvm::SmallDenseSet<int32_t> seen;
  for (int32_t slot : slots.asArrayRef()) {
    if (slot < 0 || static_cast<size_t>(slot) >= inits.size())
      return complain() << "lists slot " << slot << ", but the loop has " << inits.size();
    if (!seen.insert(slot).second)
      return complain() << "lists slot " << slot << " twice";
    if (!getElementTypeOrSelf(inits[slot]).isSignlessInteger())
      return complain() << "lists slot " << slot << ", which holds no integers";
  }
  return success();
}

LogicalResult verifyDescriptorBoundaries(Operation *root) {
  bool valid = true;
  root->walk([&](Operation *op) {
    if (Attribute boundary = op->getDiscardableAttr(kDescriptorBoundary))
      valid &= succeeded(verifyBoundary(op, boundary));
  });
  return success(valid);
}

} // namespace tilewright
