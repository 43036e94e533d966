#pragma once

#include <cstddef>
#include <cstdint>

namespace tilewright::runtime {

/// At least `bytes` of page-aligned memory that belongs to the calling thread until it asks again
/// or ends. The arena only ever grows. Returns null if memory runs out, and may for 0 bytes.
void *threadScratch(int64_t bytes);

/// Calls `function` in the middle of a program. Should it launch a kernel, that gets other memory.
int callSparingScratch(int (*function)(void *), void *context);

/// Whether the process could map `bytes` more. For use ahead of libraries that cannot fail
/// politely.
bool hasRoomFor(size_t bytes);

} // namespace tilewright::runtime
