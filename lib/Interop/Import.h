#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tilewright {

struct ImportOptions {
  /// Keep properties that our MLIR does not know, for a module that goes back to Triton. Otherwise
  /// one that may change the kernel's meaning is an error, and operations newer than our dialect
  /// are expanded.
  bool keepUnknownProperties = false;
};

/// Parses and verifies TTIR or TTGIR, with its locations. `context` must have our dialects in its
/// registry. Operations outside them stay unregistered, and but for barriers must be in generic
/// form. Gives null after a diagnostic, for which `name` stands for the text.
mlir::OwningOpRef<mlir::ModuleOp> importTriton(llvm::StringRef text, mlir::MLIRContext &context,
                                               ImportOptions options = {},
                                               llvm::StringRef name = "<triton>");

} // namespace tilewright
