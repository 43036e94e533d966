#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tilewright {

/// Runs `work` on a thread with a deep stack. A fatal error, failed assertion or crash in it
/// becomes the returned error instead of ending the process; what `work` had allocated then leaks.
llvm::Error runRecoverably(llvm::function_ref<void()> work);

} // namespace tilewright
