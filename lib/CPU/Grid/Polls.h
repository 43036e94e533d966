#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Begins each loop that may run for long with a `tw.poll`, and the kernel too if one program does
/// much work. The more work a trip does, the fewer trips pass between two questions. It comes
/// before tiling, whose loops are no longer than a block.
void insertPolls(mlir::func::FuncOp kernel);

} // namespace tilewright
