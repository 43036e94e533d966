#pragma once

#include "CPU/Target/Target.h"

namespace tilewright::x86 {

/// The named sets of features. The first runs anywhere, and a later one is better than an earlier.
llvm::SmallVector<Target, 0> targets();

/// Replaces LLVM's masked loads and stores by AVX2's own, a register at a time. It must run after
/// O3, which would turn them back.
///
/// LLVM 22 selects these instructions wrongly. When it splits a wide load, a register whose mask
/// folds to false may be loaded whole; such a load also has no size, on which its pass against
/// store forwarding blocks aborts. A mask may fold that late, so no test of the IR is safe.
void selectMaskedMoves(llvm::Function &function);

/// Keeps instruction selection from seeing the masks of AVX-512's integer stores. If it finds that
/// a truncating store has one live lane, LLVM 22 stores that lane at its width before truncation.
void hideStoreMasks(llvm::Function &function);

} // namespace tilewright::x86
