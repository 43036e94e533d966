// Just enough of MLIR's lexer to walk over text before it is parsed.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace tilewright {

/// The string, comment, arrow, name or single character that `text` starts with.
llvm::StringRef firstToken(llvm::StringRef text);

/// 1 for an opening bracket, -1 for a closing one, and otherwise 0.
int depthChange(llvm::StringRef token);

/// The bracket that `text` starts with, up to its partner; or else the first token.
llvm::StringRef firstGroup(llvm::StringRef text);

} // namespace tilewright
