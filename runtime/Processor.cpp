#include "Processor.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace tilewright::runtime {
namespace {

bool hasAll(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

#if defined(__x86_64__)

struct Registers {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

/// All zero for a leaf that the processor lacks.
Registers identify(unsigned leaf, unsigned subleaf = 0) {
  Registers r;
  __get_cpuid_count(leaf, subleaf, &r.a, &r.b, &r.c, &r.d);
  return r;
}

uint32_t detectFeatures() {
  // The registers that the system must save when it switches threads.
  constexpr unsigned kAvxState = 0x06, kAvx512State = 0xe6;
  constexpr unsigned kVersion2 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT;
  if (!hasAll(identify(1).c, kVersion2 | bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_OSXSAVE))
    return Sse2;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  Registers extended = identify(7);
  if (!hasAll(saved, kAvxState) || !hasAll(extended.b, bit_AVX2 | bit_BMI | bit_BMI2) ||
      !hasAll(identify(0x80000001).c, bit_ABM))
    return Sse2;
  if (!hasAll(saved, kAvx512State) ||
      !hasAll(extended.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL))
    return Sse2 | Avx2;
  uint32_t features = Sse2 | Avx2 | Avx512;
  if (hasAll(extended.c, bit_AVX512VNNI) && extended.a >= 1 &&
      hasAll(identify(7, 1).a, bit_AVX512BF16))
    features |= Avx512Bf16;
  return features;
}

#else

uint32_t detectFeatures() {
  // Linux's numbers, which old headers lack.
  constexpr uint64_t kAtomics = 1 << 8, kDotProduct = 1 << 20, kI8mm = 1 << 13, kBf16 = 1 << 14;
  if (!hasAll(getauxval(AT_HWCAP), kAtomics | kDotProduct))
    return Neon;
  return Neon | NeonDot | (hasAll(getauxval(AT_HWCAP2), kI8mm | kBf16) ? NeonBf16 : 0);
}

#endif

} // namespace

uint32_t processorFeatures() {
  // In a virtual machine, asking takes longer than a small launch.
  static std::atomic<int64_t> features = -1;
  if (features < 0)
    features = detectFeatures();
  return features;
}

} // namespace tilewright::runtime
