#pragma once

#include "CPU/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Emits remarks on what the CPU pipeline makes of the kernels in `module`, by taking a copy
/// through it as far as the vectorizer. A remark reads "topic: text", and the topic of an access is
/// followed by its arguments, and its text starts with a verdict: "load `x`: gathered: ...".
mlir::LogicalResult explainForCpu(mlir::ModuleOp module, const Target &target);

} // namespace tilewright
