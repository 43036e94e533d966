#pragma once

#include "CPU/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Gives a matrix product 16-bit factors where its own were widened from that or less, and the
/// target can multiply and add a pair of them at once.
void narrowFactors(mlir::func::FuncOp kernel, const Target &target);

/// Lays the 16-bit factors of products out so that each pair is one word. It runs once loops are
/// oriented, since a right factor that must be transposed anyway then needs no other step.
void pairFactors(mlir::func::FuncOp kernel);

} // namespace tilewright
