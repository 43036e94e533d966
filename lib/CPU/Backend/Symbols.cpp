#include "CPU/Backend/Symbols.h"

#include "Check/CheckAbi.h"
#include "KernelAbi.h"
#include "NarrowFloats.h"

#include "llvm/ADT/StringMap.h"

#include <bit>
#include <cmath>
#include <dlfcn.h>

namespace tilewright {

// LLVM calls these where the processor lacks an instruction. Which of them the system's libgcc has
// depends on its age, so we bring our own. A 16-bit float travels in the low bits of the register
// that would hold a float.
static float inFloatRegister(uint16_t bits) { return std::bit_cast<float>(uint32_t(bits)); }

template <typename Wide>
static Wide extendHalf(float half) {
  return runtime::fromHalf(static_cast<uint16_t>(std::bit_cast<uint32_t>(half)));
}

template <typename Wide, uint16_t (*Narrow)(double)>
static float truncate(Wide value) {
  return inFloatRegister(Narrow(value));
}

template <typename Float>
static Float integerPower(Float base, int exponent) {
  return static_cast<Float>(std::pow(double(base), double(exponent)));
}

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
      {"tw_runtime_fail", address(tw_runtime_fail)},
      {"tw_runtime_fail_with", address(tw_runtime_fail_with)},
      {"tw_runtime_print", address(tw_runtime_print)},
      {"__extendhfsf2", address(extendHalf<float>)},
      {"__extendhfdf2", address(extendHalf<double>)},
      {"__truncsfhf2", address(truncate<float, runtime::toHalf>)},
      {"__truncdfhf2", address(truncate<double, runtime::toHalf>)},
      {"__truncsfbf2", address(truncate<float, runtime::toBfloat>)},
      {"__truncdfbf2", address(truncate<double, runtime::toBfloat>)},
      {"__powisf2", address(integerPower<float>)},
      {"__powidf2", address(integerPower<double>)},
  };
  if (void *function = own.lookup(name))
    return function;
  // A lookup in libm continues in libc, which it depends on.
  static void *const libm = dlopen("libm.so.6", RTLD_LAZY);
  return libm ? dlsym(libm, name.c_str()) : nullptr;
}

} // namespace tilewright
