#pragma once

#include "GPU/Pipes/SharedMemory.h"

#include <optional>

namespace tilewright::nvidia {

/// If the first partition of `op` has two warp groups that never wait for each other, makes them
/// take turns at the tensor cores. Gives the memory for that, which `b` allocates.
std::optional<SharedMemory> takeTurns(Emitter &b, tw::WarpSpecializeOp op);

} // namespace tilewright::nvidia
