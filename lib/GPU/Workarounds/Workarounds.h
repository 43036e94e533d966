// Triton miscompiles some code only in certain widths and layouts. Any of our other steps may lead
// it there, so these take the code out of harm's way whatever the layout.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Puts a select in place of each `other` of TTIR that Triton might get wrong.
void selectFillers(mlir::ModuleOp module);

/// Keeps Triton from moving a reduction of TTIR out of its loop where that changes the result.
void pinLoopReductions(mlir::ModuleOp module);

/// Converts the operands of each scan of TTGIR whose layout Triton cannot scan.
void mendScans(mlir::ModuleOp module);

} // namespace tilewright::nvidia
