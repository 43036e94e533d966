// The passes that give accesses a `lookahead`. CPU/Passes.td gives the contract of each.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

void prefetchGathers(mlir::func::FuncOp kernel, const Target &target);
void prefetchRows(mlir::func::FuncOp kernel, const Target &target);

} // namespace tilewright
