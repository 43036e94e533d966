// The passes that place blocks in memory and steer the caches. CPU/Passes.td gives the contract of
// each.

#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

void streamStores(mlir::func::FuncOp kernel, const Target &target);
void guardOverlap(mlir::func::FuncOp kernel);
mlir::LogicalResult assignDestinations(mlir::func::FuncOp kernel);
mlir::LogicalResult bufferizeIntoArena(mlir::func::FuncOp kernel);

} // namespace tilewright
