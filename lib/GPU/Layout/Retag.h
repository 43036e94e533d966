#pragma once

#include "GPU/Layout/Assignment.h"

namespace tilewright::nvidia {

/// Gives the kernel the layouts of `assignment`, with the conversions and the copies of index
/// arithmetic that they imply. The graph is stale afterwards.
void retag(const Graph &graph, const Assignment &assignment);

/// Runs a reduction, scan or histogram in `layout`. Its operands and users keep their own.
void convertAround(mlir::Operation *op, const Encoding *layout, Encodings &encodings);

} // namespace tilewright::nvidia
