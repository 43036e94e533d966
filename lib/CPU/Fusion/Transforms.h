// The passes that decide which loops a kernel has. CPU/Passes.td gives the contract of each.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

void forwardInvariants(mlir::func::FuncOp kernel);
void convertIfsToSelects(mlir::func::FuncOp kernel);
void unrollShortLoops(mlir::func::FuncOp kernel);
void specializeSingleTrips(mlir::func::FuncOp kernel);
void lockAtomicRows(mlir::func::FuncOp kernel, const Target &target);
void groupAtomics(mlir::func::FuncOp kernel, const Target &target);
void orderLoops(mlir::func::FuncOp kernel);
void streamRows(mlir::func::FuncOp kernel, const Target &target);
void fuseGenerics(mlir::func::FuncOp kernel, const Target &target);
void shrinkUpdates(mlir::func::FuncOp kernel);
void specializeInteriors(mlir::func::FuncOp kernel);

} // namespace tilewright
