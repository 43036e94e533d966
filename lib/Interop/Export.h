#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace tilewright {

/// The text of an imported module, with locations, for the Triton that wrote it. It is in generic
/// form, which unlike custom syntax is the same in every MLIR.
std::string exportTriton(mlir::ModuleOp module);

} // namespace tilewright
