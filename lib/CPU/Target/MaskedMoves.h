#pragma once

#include "CPU/Target/Target.h"

#include "llvm/IR/Function.h"

namespace tilewright {

/// Replaces LLVM's masked loads and stores by AVX2's own, a register at a time, if `target` takes a
/// mask from the sign bits of a vector. It must run after O3, which would turn them back.
///
/// LLVM 22 selects these instructions wrongly. When it splits a wide load, a register whose mask
/// folds to false may be loaded whole; such a load also has no size, on which its pass against
/// store forwarding blocks aborts. A mask may fold that late, so no test of the IR is safe.
void selectMaskedMoves(llvm::Function &function, const Target &target);

} // namespace tilewright
