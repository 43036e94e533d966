#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Triton's rewrite of tensor descriptors into pointers passes over branches. Around an early
/// return it casts the fields back to a descriptor, passes that to a block, and casts it to fields
/// again. This passes the fields themselves, and erases the casts.
void splitDescriptorArguments(mlir::Operation *function);

} // namespace tilewright
