// Triton gives a scan of a column or a row the layout of the wider block beside it, and wider
// accesses change that. Triton 3.6 cannot scan all such layouts.

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Layout/Proposals.h"
#include "GPU/Target/TritonOps.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

void mendScans(ModuleOp module) {
  Encodings encodings(module.getContext());
  for (auto scan : findOperations<tt::ScanOp>(module)) {
    auto type = cast<RankedTensorType>(scan->getOperand(0).getType());
    const LinearLayout *given = encodings.linear(encodings.of(scan->getOperand(0)), type);
    if (!given || canBeScanned(*given))
      continue;
    emitRemark(scan.getLoc(), "scan converted: Triton cannot scan its layout");
    Attribute plain =
        blockedLayouts(encodings, type.getShape(), 1 << given->warps.size()).front()->attribute;
    auto plainTypeOf = [&](Value block) {
      return cast<RankedTensorType>(block.getType()).cloneWithEncoding(plain);
    };
    Emitter b(scan);
    for (OpOperand &operand : scan->getOpOperands())
      operand.set(ttg::ConvertLayoutOp::create(b, plainTypeOf(operand.get()), operand.get()));
    b.setInsertionPointAfter(scan);
    for (Value result : scan->getResults()) {
      auto back = ttg::ConvertLayoutOp::create(b, result.getType(), result);
      result.replaceAllUsesExcept(back, back);
      result.setType(plainTypeOf(result));
    }
  }
}

} // namespace tilewright::nvidia
