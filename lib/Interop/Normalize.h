#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace mlir {
class MLIRContext;
}

namespace tilewright {

struct LiftedProperty {
  std::string operation;
  std::string name;

  bool operator==(const LiftedProperty &) const = default;
};

struct NormalizedText {
  std::string text;
  std::vector<LiftedProperty> lifted;
};

/// Rewrites what our parser would lose from Triton's text, keeping every line in its place:
///  - An alias inside an opaque attribute or type, such as the parent of a `#ttg.slice`, is
///    replaced by its definition.
///  - A property that our MLIR does not know for its operation, and would drop without a word,
///    becomes an attribute.
///  - A barrier, whose dialect we do not link, goes to generic form.
/// Malformed text passes through, for the parser to diagnose.
NormalizedText normalizeTritonText(llvm::StringRef text, mlir::MLIRContext &context);

} // namespace tilewright
