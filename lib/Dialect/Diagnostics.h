#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/JSON.h"

namespace tilewright {

/// Data that goes with a remark or an error, so that no program has to parse its message:
///
///   emitRemark(loc, "added a version") << Field{"verdict", "chosen"};
///
/// The message is unchanged. `tilewright explain` reads the keys of its notes, which
/// docs/checking.md lists. Strings from the user must go through `llvm::json::fixUTF8`.
struct Field {
  llvm::StringRef key;
  llvm::json::Value value;
};

mlir::Diagnostic &operator<<(mlir::Diagnostic &diagnostic, const Field &field);

/// The fields of `diagnostic`, and its message as "text" unless a field has that key.
llvm::json::Object fieldsOf(mlir::Diagnostic &diagnostic);

} // namespace tilewright
