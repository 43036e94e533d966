#pragma once

#include "Dialect/TT/Ops.h"

namespace tilewright::nvidia {

/// An argument's number, and its value.
using ConstantArgument = std::pair<unsigned, int64_t>;

/// Gives the users of each of these arguments its value. The signature stays. Fails, with an error,
/// if one is not an integer argument that can hold that value, or if floats might round otherwise.
mlir::LogicalResult foldArguments(tt::FuncOp kernel, llvm::ArrayRef<ConstantArgument> constants);

} // namespace tilewright::nvidia
