#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::nvidia {

/// In a consumer's loop of two `dot`s, the second of which only accumulates, moves that one into
/// the next iteration. Returns false, and changes nothing, for any other loop.
bool delayLastDot(mlir::scf::ForOp loop);

} // namespace tilewright::nvidia
