#pragma once

// NVIDIA's libdevice, by the symbols that Triton emits for it, such as `__nv_tanhf`.

#include "CPU/Math/Lanes.h"
#include "Dialect/TW/Ops.h"

namespace tilewright {

/// Reports an error unless `op` names a known function and has its types.
mlir::LogicalResult checkLibdeviceCall(tw::MathOp op);

/// Emits the function `symbol`, whose call passed the check.
Lanes expandLibdeviceCall(llvm::StringRef symbol, llvm::ArrayRef<Lanes> arguments);

} // namespace tilewright
