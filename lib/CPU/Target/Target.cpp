#include "CPU/Target/Target.h"

#include "Processor.h"

#include <fstream>

namespace tilewright {

static constexpr Target kBaseline{.name = "baseline",
                                  .level = 0,
                                  .llvmCpu = "x86-64",
                                  .vectorBits = 128,
                                  .vectorRegisters = 16,
                                  .widestSwapBytes = 8,
                                  .integerPairProduct = "llvm.x86.sse2.pmadd.wd"};

static constexpr Target kAvx2{.name = "avx2",
                              .level = 1,
                              .llvmCpu = "x86-64-v3",
                              .vectorBits = 256,
                              .vectorRegisters = 16,
                              .hasFma = true,
                              .hasHalfConversion = true,
                              .narrowestMaskedBits = 32,
                              .masksBySign = true,
                              .permutation = "llvm.x86.avx2.permd",
                              .integerPairProduct = "llvm.x86.avx2.pmadd.wd"};

static constexpr Target kAvx512{.name = "avx512",
                                .level = 2,
                                .llvmCpu = "x86-64-v4",
                                .vectorBits = 512,
                                .vectorRegisters = 32,
                                .hasFma = true,
                                .hasHalfConversion = true,
                                .narrowestMaskedBits = 8,
                                .hasMaskedGather = true,
                                .permutation = "llvm.x86.avx512.permvar.si.512",
                                .scaling = "llvm.x86.avx512.mask.scalef.ps.512",
                                .integerPairProduct = "llvm.x86.avx512.pmaddw.d.512"};

static constexpr Target kAvx512Bf16 = [] {
  Target target = kAvx512;
  target.name = "avx512bf16";
  target.level = 3;
  target.llvmFeatures = "+avx512bf16";
  target.bfloatPairProduct = "llvm.x86.avx512bf16.dpbf16ps.512";
  return target;
}();

static constexpr Target kLevels[] = {kBaseline, kAvx2, kAvx512, kAvx512Bf16};

std::optional<Target> Target::byName(llvm::StringRef name) {
  for (const Target &level : kLevels)
    if (level.name == name)
      return level;
  return std::nullopt;
}

Target Target::host() { return kLevels[runtime::processorLevel()]; }

int64_t Target::sharedCacheBytes() {
  // `sysconf` gives the sum over all of a socket's caches, of which a core reaches one.
  static const int64_t kilobytes = [] {
    int64_t reported = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> reported;
    return reported > 0 ? reported : 32 * 1024;
  }();
  return kilobytes * 1024;
}

} // namespace tilewright
