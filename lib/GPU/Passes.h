#pragma once

#include "Dialect/TT/Ops.h"
#include "GPU/Specialize/SpecializeIndices.h"

#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "GPU/Passes.h.inc"

nvidia::SpecializeOptions specializeOptions(const SpecializeIndicesOptions &given);

} // namespace tilewright
