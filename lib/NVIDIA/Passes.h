#pragma once

#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "NVIDIA/Passes.h.inc"

} // namespace tilewright
