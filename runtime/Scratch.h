#pragma once

#include <cstdint>

namespace tilewright::runtime {

/// At least `bytes` of page-aligned memory that belongs to the calling thread until it asks again
/// or ends. The arena only ever grows. Returns null if memory runs out, and may for 0 bytes.
void *threadScratch(int64_t bytes);

} // namespace tilewright::runtime
