#pragma once

#include "Dialect/TW/PipeOps.h"
#include "GPU/Schedule/PipePlan.h"

namespace tilewright::nvidia {

/// Replaces the plan's span by a `tw.warp_specialize`, whose first partition is the consumer. The
/// producer is one warp group with `registers` a thread. Each ring has `capacity` slots.
tw::WarpSpecializeOp partition(const PipePlan &plan, int64_t capacity, int64_t registers);

} // namespace tilewright::nvidia
