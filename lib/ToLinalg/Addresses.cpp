#include "Dialect/TT/Ops.h"
#include "ToLinalg/Conversions.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright {

static Type withAddresses(Type type) {
  return tt::holdsPointers(type) ? withElement(type, IntegerType::get(type.getContext(), 64))
                                 : type;
}

void replacePointersWithAddresses(Operation *root) {
  // Pointer types are the only record of element sizes, so read those first.
  SmallVector<std::pair<tt::AddPtrOp, int64_t>> additions;
  SmallVector<Operation *> casts;
  root->walk([&](Operation *op) {
    if (auto add = dyn_cast<tt::AddPtrOp>(op))
      additions.emplace_back(add, elementBytes(withAddresses(tt::getPointeeType(add.getType()))));
    else if (isa<tt::PtrToIntOp, tt::IntToPtrOp>(op) ||
             (isa<tt::BitcastOp>(op) && tt::holdsPointers(op->getResult(0).getType())))
      casts.push_back(op);
  });

  retypeValues(root, withAddresses);

  for (Operation *cast : casts) {
    replaceOperation(cast, cast->getOperands());
  }
  // An offset is widened after the kernel's own arithmetic, which therefore still wraps.
  for (auto [add, bytes] : additions) {
    Emitter b(add);
    Value address = add->getOperand(0), offset = add->getOperand(1);
    offset = b.resize(offset, address.getType(), /*isSigned=*/elementBits(offset.getType()) > 1);
    replaceOperation(add, b.add(address, b.mul(offset, bytes)));
  }
}

} // namespace tilewright
