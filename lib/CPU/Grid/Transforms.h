// The passes that fit a kernel to the runtime's grid. CPU/Passes.td gives the contract of each.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

mlir::LogicalResult loopOverPrograms(mlir::func::FuncOp kernel);
/// Makes the loop over `programs` count y fastest, and then x. No program may wait for another.
void runProgramsAlongY(mlir::scf::ForOp programs);
void hoistInvariants(mlir::func::FuncOp kernel);
void insertPolls(mlir::func::FuncOp kernel);

} // namespace tilewright
