#include "CPU/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <fstream>

namespace tilewright {

static constexpr Target kBaseline{.name = "baseline",
                                  .level = 0,
                                  .llvmCpu = "x86-64",
                                  .vectorBits = 128,
                                  .vectorRegisters = 16,
                                  .integerPairProduct = "llvm.x86.sse2.pmadd.wd"};

static constexpr Target kAvx2{.name = "avx2",
                              .level = 1,
                              .llvmCpu = "x86-64-v3",
                              .vectorBits = 256,
                              .vectorRegisters = 16,
                              .hasFma = true,
                              .hasHalfConversion = true,
                              .narrowestMaskedBits = 32,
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
                                .integerPairProduct = "llvm.x86.avx512.pmaddw.d.512"};

static constexpr Target kAvx512Bf16 = [] {
  Target target = kAvx512;
  target.name = "avx512bf16";
  target.level = 3;
  target.llvmFeatures = "+avx512bf16";
  target.bfloatPairProduct = "llvm.x86.avx512bf16.dpbf16ps.512";
  return target;
}();

std::optional<Target> Target::byName(llvm::StringRef name) {
  for (const Target &level : {kBaseline, kAvx2, kAvx512, kAvx512Bf16})
    if (level.name == name)
      return level;
  return std::nullopt;
}

Target Target::host() {
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  auto hasAll = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::all_of(names, [&](llvm::StringRef name) { return features.lookup(name); });
  };
  if (!hasAll({"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}))
    return kBaseline;
  if (!hasAll({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}))
    return kAvx2;
  return hasAll({"avx512bf16"}) ? kAvx512Bf16 : kAvx512;
}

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
