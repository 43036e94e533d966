// Where a value comes from, through loops, branches and selects.

#pragma once

#include "mlir/IR/Value.h"

namespace tilewright {

/// The values that control flow may pass on as `value`; none if `value` is computed.
llvm::SmallVector<mlir::Value> forwardedFrom(mlir::Value value);

/// The one value that `value` always is, looking through control flow; null if there are several.
mlir::Value soleOrigin(mlir::Value value);

/// The values that `value` comes from by steps of `sourcesOf`, and that come from no other.
llvm::SmallVector<mlir::Value>
originsOf(mlir::Value value,
          llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::Value)> sourcesOf);

} // namespace tilewright
