#pragma once

#include "GPU/Layout/Assignment.h"

namespace tilewright::nvidia {

/// Gives the kernel the layouts of `assignment`, with the conversions and the copies of index
/// arithmetic that they imply. The graph is stale afterwards.
void retag(const Graph &graph, const Assignment &assignment);

} // namespace tilewright::nvidia
