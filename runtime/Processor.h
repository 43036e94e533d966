// All that the runtime knows about instruction sets.

#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tilewright::runtime {

/// Groups of instructions that a kernel may need.
enum Feature : uint32_t {
  Avx2 = 1,       ///< All of x86-64-v3.
  Avx512 = 2,     ///< What x86-64-v4 adds to that.
  Avx512Bf16 = 4, ///< With VNNI, which every such processor has.
  Sse2 = 8,       ///< Every x86-64.
  Neon = 16,      ///< Every AArch64.
  NeonDot = 32,   ///< `sdot`, and the atomic instructions of LSE.
  NeonBf16 = 64,  ///< With I8MM.
};

/// The features that both this processor and the system support.
uint32_t processorFeatures();

// A thread's floating-point control register says how it rounds, whether it keeps subnormals, and
// what it traps on. `kFloatFlags` are the bits that only record what has happened.
// `relax` is for each trip of a loop that spins.

#if defined(__x86_64__)

inline constexpr uint64_t kDefaultFloatControl = _MM_MASK_MASK, kFloatFlags = _MM_EXCEPT_MASK;
inline uint64_t floatControl() { return _mm_getcsr(); }
inline void setFloatControl(uint64_t bits) { _mm_setcsr(uint32_t(bits)); }
inline void relax() { _mm_pause(); }

#elif defined(__aarch64__)

inline constexpr uint64_t kDefaultFloatControl = 0, kFloatFlags = 0;
inline uint64_t floatControl() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void setFloatControl(uint64_t bits) { asm volatile("msr fpcr, %0" ::"r"(bits) : "memory"); }
/// `yield` takes no time on a core with one thread.
inline void relax() { asm volatile("isb"); }

#else
#error "Tilewright runs on x86-64 and AArch64."
#endif

} // namespace tilewright::runtime
