#pragma once

namespace tilewright::runtime {

/// The highest `Target::level` that this processor and the system run, from 0 for any x86-64 to 3
/// for AVX512-BF16.
unsigned processorLevel();

} // namespace tilewright::runtime
