#pragma once

#include <cstdint>

namespace tilewright::runtime {

/// Whether no other process, and no other mapping of this one, reaches the byte at `address`, which
/// is about to be updated. False on a system that does not tell.
bool isPrivateMemory(uint64_t address);

} // namespace tilewright::runtime
