#pragma once

namespace mlir {
class DialectRegistry;
}

namespace tilewright {

/// Adds every dialect and interface model that our passes read or create.
void registerDialects(mlir::DialectRegistry &registry);

} // namespace tilewright
