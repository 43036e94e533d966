#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// See `--tw-insert-polls`.
void insertPolls(mlir::func::FuncOp kernel);

} // namespace tilewright
