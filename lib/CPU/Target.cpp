#include "CPU/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

#include <fstream>

namespace tilewright {

// clang-format off
static constexpr Target kLevels[] = {
  // name      LLVM         bits  registers  FMA    f16    masked  gather
  {"baseline", "x86-64",    128,  16,        false, false, 0,      false},
  {"avx2",     "x86-64-v3", 256,  16,        true,  true,  32,     false},
  {"avx512",   "x86-64-v4", 512,  32,        true,  true,  8,      true},
};
// clang-format on

std::optional<Target> Target::byName(llvm::StringRef name) {
  for (const Target &level : kLevels)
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
    return kLevels[0];
  if (!hasAll({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}))
    return kLevels[1];
  return kLevels[2];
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
