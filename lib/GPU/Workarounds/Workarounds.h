// Triton and ptxas miscompile some code only in certain widths and layouts. Any of our other steps
// may lead them there, so these take the code out of harm's way whatever the layout.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::nvidia {

/// Puts a select in place of each `other` of TTIR that Triton might get wrong.
void selectFillers(mlir::ModuleOp module);

/// Makes each conversion of floats to unsigned bytes in TTIR drop what does not fit.
void truncateBytes(mlir::ModuleOp module);

/// Keeps Triton from moving a reduction of TTIR out of its loop where that changes the result.
void pinLoopReductions(mlir::ModuleOp module);

/// Gives the reshapes and concatenations of TTIR that may reorder their plain order, if that shows.
void keepElementsInOrder(mlir::ModuleOp module);

/// Keeps a loop of TTIR from being pipelined if an `else` with effects would then run too often.
void unpipelineBranches(mlir::ModuleOp module);

/// Converts the operands of each scan and histogram of TTGIR whose copies Triton would mishandle.
void dropCopies(mlir::ModuleOp module);

/// Makes each `wgmma` of TTGIR synchronous that Triton has wrongly left running. With `registers`,
/// also each whose left operand an old ptxas might overwrite.
void awaitProducts(mlir::ModuleOp module, bool registers);

/// `ptx` with two additions in place of each packed one.
std::string splitPackedAdditions(llvm::StringRef ptx);

/// Whether `mma` is the last `wgmma` of an iteration, reads registers that the next one sets, and
/// is only ever awaited with later ones running. ptxas before 13.3 may then hand those registers
/// out too early.
bool leavesRegistersInUse(mlir::Operation *mma);

} // namespace tilewright::nvidia
