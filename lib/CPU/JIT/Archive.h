// A kernel and the runtime as a static library.
//
// Each archive has its own copy of the runtime, so it depends on nothing that a later release could
// change. The copy's symbols are weak, and start with a hash of its contents. So kernels with the
// same runtime share one copy and its threads, and those with different runtimes never meet.

#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tilewright {

/// `object` must define `kLaunchSymbol`. It becomes `<name>_launch`, the one symbol that the
/// archive exports. The same input always gives the same bytes.
llvm::Expected<std::string> makeArchive(llvm::StringRef object, llvm::StringRef name);

} // namespace tilewright
