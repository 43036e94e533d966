#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tilewright {

/// Runs `work` on a thread with a stack of `stackBytes`. A fatal error, failed assertion, crash or
/// failed allocation in it becomes the returned error instead of ending the process; what `work`
/// had allocated then leaks. So it does not start unless as much again is left for its heap.
llvm::Error runRecoverably(llvm::function_ref<void()> work, size_t stackBytes = 128 << 20);

} // namespace tilewright
