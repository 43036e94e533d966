// To fill a word of a vector load with a constant `other`, Triton 3.6 ors shifted copies of it. Its
// sign extends over the later lanes, so they all become -1. A load of single lanes is right.
// And a load that is wide enough to be pipelined fills with 0.0 in place of -0.0.

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool mayBeMisfilled(tt::LoadOp load) {
  auto type = dyn_cast<RankedTensorType>(load.getType());
  if (!type || !load.getMask() || !load.getOther())
    return false;
  if (!type.getElementType().isInteger(8) && !type.getElementType().isInteger(16))
    return matchPattern(load.getOther(), m_NegZeroFloat());
  // What is no constant yet may become one, in a variant or in a part of a split loop.
  APInt filler;
  return !matchPattern(load.getOther(), m_ConstantInt(&filler)) || filler.slt(-1);
}

void selectFillers(ModuleOp module) {
  for (auto load : llvm::filter_to_vector(findOperations<tt::LoadOp>(module), mayBeMisfilled)) {
    emitRemark(load.getLoc(), "filler selected: a wider load might get a negative one wrong");
    Emitter b(load);
    Value filler = load.getOther();
    load.getOtherMutable().assign(b.zero(load.getType()));
    b.setInsertionPointAfter(load);
    auto filled = arith::SelectOp::create(b, load.getMask(), load, filler);
    load.getResult().replaceAllUsesExcept(filled, filled);
  }
}

} // namespace tilewright::nvidia
