#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tilewright {

/// A load gives the values from before any later store, even when both were fused into `op`.
///
/// Ahead of the loop, this bounds the addresses of its loads and of its store. If they may meet,
/// the store goes to scratch memory instead, and a second loop copies from there. Redirecting one
/// address, rather than keeping an unfused version of the loop, leaves one copy of the arithmetic.
///
/// The store's address and mask must not depend on the loads.
void protectSnapshots(mlir::linalg::GenericOp op);

} // namespace tilewright
