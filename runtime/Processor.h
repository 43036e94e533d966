#pragma once

#include <cstdint>

namespace tilewright::runtime {

/// Groups of instructions that a kernel may need, beyond those of every x86-64.
enum Feature : uint32_t {
  Avx2 = 1,       ///< All of x86-64-v3.
  Avx512 = 2,     ///< What x86-64-v4 adds to that.
  Avx512Bf16 = 4, ///< With VNNI, which every such processor has.
};

/// The features that both this processor and the system support.
uint32_t processorFeatures();

} // namespace tilewright::runtime
