// The layout of a reduction or scan decides the order of its steps, and so the last bits of a float
// sum. Constants let Triton choose other layouts, which must not change that order.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// The types, with their layouts, on which the reductions and scans of TTGIR run. They are sorted,
/// and each ends with a semicolon.
std::string layoutsOfSums(mlir::ModuleOp module);

/// Runs each reduction and scan in the blocked layout that `layouts` has for its shape, if there is
/// exactly one. Fails, with an error, unless `layouts` is such a list.
mlir::LogicalResult layOutSums(mlir::ModuleOp module, llvm::StringRef layouts);

} // namespace tilewright::nvidia
