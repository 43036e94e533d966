#include "CPU/JIT/Symbols.h"

#include "Builtins.h"
#include "Check/CheckAbi.h"
#include "KernelAbi.h"

#include "llvm/ADT/StringMap.h"

#include <dlfcn.h>

namespace tilewright {

template <typename Function>
static void *address(Function *function) {
  return reinterpret_cast<void *>(function);
}

void *findKernelSymbol(const std::string &name) {
  static const llvm::StringMap<void *> own = {
      {"tw_check_begin", address(tw_check_begin)},
      {"tw_check_block", address(tw_check_block)},
      {"tw_check_quotient", address(tw_check_quotient)},
      {"tw_check_scalar", address(tw_check_scalar)},
      {"tw_runtime_advance", address(tw_runtime_advance)},
      {"tw_runtime_fail", address(tw_runtime_fail)},
      {"tw_runtime_fail_with", address(tw_runtime_fail_with)},
      {"tw_runtime_observe", address(tw_runtime_observe)},
      {"tw_runtime_poll", address(tw_runtime_poll)},
      {"tw_runtime_print", address(tw_runtime_print)},
      {"tw_runtime_spin", address(tw_runtime_spin)},
      {"__extendhfsf2", address(tw_runtime_extendhfsf2)},
      {"__extendhfdf2", address(tw_runtime_extendhfdf2)},
      {"__truncsfhf2", address(tw_runtime_truncsfhf2)},
      {"__truncdfhf2", address(tw_runtime_truncdfhf2)},
      {"__truncsfbf2", address(tw_runtime_truncsfbf2)},
      {"__truncdfbf2", address(tw_runtime_truncdfbf2)},
      {"__powisf2", address(tw_runtime_powisf2)},
      {"__powidf2", address(tw_runtime_powidf2)},
  };
  if (void *function = own.lookup(name))
    return function;
  // A lookup in libm continues in libc, which it depends on.
  static void *const libm = dlopen("libm.so.6", RTLD_LAZY);
  return libm ? dlsym(libm, name.c_str()) : nullptr;
}

} // namespace tilewright
