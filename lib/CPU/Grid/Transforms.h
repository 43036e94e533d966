// The passes that fit a kernel to the runtime's grid. CPU/Passes.td gives the contract of each.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

mlir::LogicalResult loopOverPrograms(mlir::func::FuncOp kernel);
void hoistInvariants(mlir::func::FuncOp kernel);
void insertPolls(mlir::func::FuncOp kernel);

} // namespace tilewright
