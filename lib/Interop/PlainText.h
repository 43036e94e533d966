#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace tilewright {

/// The contents of a file as UTF-8 with Unix line ends, however it was saved: with CRLF or CR,
/// after a byte-order mark, or in UTF-16 with one, as PowerShell's `>` writes. MLIR's bytecode
/// stays as it is.
std::string plainText(llvm::StringRef contents);

} // namespace tilewright
