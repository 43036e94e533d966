// LLVM takes a float that it converts to an unsigned byte to fit, and packs two such bytes without
// masking them. One that is out of range then spoils its neighbour too.

#include "Dialect/Emitter.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

void truncateBytes(ModuleOp module) {
  for (auto conversion : findOperations<arith::FPToUIOp>(module)) {
    auto type = dyn_cast<RankedTensorType>(conversion.getType());
    if (!type || !type.getElementType().isInteger(8))
      continue;
    // The GPU converts to 16 bits anyway.
    Emitter b(conversion);
    Value wide = arith::FPToUIOp::create(b, type.clone(b.getI16Type()), conversion.getIn());
    replaceOperation(conversion, arith::TruncIOp::create(b, type, wide).getResult());
  }
}

} // namespace tilewright::nvidia
