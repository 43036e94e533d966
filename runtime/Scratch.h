#pragma once

#include <cstddef>
#include <cstdint>

namespace tilewright::runtime {

/// At least `bytes` of page-aligned memory that belongs to the calling thread until it asks again
/// or ends. The arena only ever grows. Returns null if memory runs out, and may for 0 bytes.
void *threadScratch(int64_t bytes);

/// Calls `function` in the middle of a program. If it launches a kernel, that kernel gets separate
/// scratch memory.
int callSparingScratch(int (*function)(void *), void *context);

/// Whether the process could map `bytes` more. Ask before calling a library that ends the process
/// when memory runs out.
bool hasRoomFor(size_t bytes);

} // namespace tilewright::runtime
