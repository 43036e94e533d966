#pragma once

namespace llvm {
class Function;
}

namespace tilewright {

/// Defines every `sdiv`, `srem`, `udiv` and `urem` of `function` for all operands: a divisor of 0
/// acts as 1, and `INT_MIN / -1` wraps, with remainder 0. Provably safe divisions are left alone.
/// Returns whether anything changed.
///
/// A kernel divides in its masked-off lanes too, often by the 0 that a masked load gave them. That
/// may trap, and lets LLVM conclude that the mask is true and drop it from loads and stores.
/// So this must run before any optimization. `freeze` alone does not help: 0 is a defined value.
bool guardDivision(llvm::Function &function);

} // namespace tilewright
