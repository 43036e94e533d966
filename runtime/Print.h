#pragma once

namespace tilewright::runtime {

/// Flushes standard output if a kernel has printed since the last call.
void flushPrints();

} // namespace tilewright::runtime
