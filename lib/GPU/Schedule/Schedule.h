// The steps that reschedule a TTIR kernel with loops around `dot`. Each says in a remark what it
// did to a loop, or why it did not. Passes.td has their contracts.

#pragma once

#include "Dialect/TT/Ops.h"
#include "GPU/Specialize/Guards.h"

namespace tilewright::nvidia {

inline mlir::InFlightDiagnostic remarkOnSchedule(mlir::Location location, bool isTaken) {
  return mlir::emitRemark(location) << Field{"topic", "schedule"} << verdict(isTaken);
}

/// The loops that hold a `dot` and no other loop, unless their author has scheduled them, or
/// the kernel is right only by the luck of how ptxas orders it.
llvm::SmallVector<mlir::scf::ForOp> dotLoopsOf(mlir::Operation *kernel);

/// Those whose loads may start sooner: nothing is written before or in them, and nothing in the
/// kernel synchronizes.
llvm::SmallVector<mlir::scf::ForOp> readingDotLoopsOf(mlir::Operation *kernel);

/// Whether its result only goes on as a sum, so that nothing in its iteration waits for it.
bool onlyAccumulates(tt::DotOp dot);

/// Whether `op` is of the cheap kind, without effects, of which addresses and masks are made.
bool isAddressing(mlir::Operation *op);

/// Whether `op` is assembly that may read the hardware's own numbers of the program and the thread.
bool readsSpecialRegister(mlir::Operation *op);

/// Whether the only thing that orders the kernel's programs, or tells them apart, is their ids.
bool hasIndependentPrograms(mlir::Operation *kernel);

/// Whether the program may have written memory before or in an iteration of `loop`. If so, its
/// loads must not start early, as wide ones and those with more stages do.
bool mayFollowWrite(mlir::scf::ForOp loop);

/// Whether no access is right only by the luck of its layout.
bool mayChangeLayouts(mlir::Operation *kernel);

/// Whether a select or an access in a loop may lose its mask, which may be all that keeps it
/// narrow.
bool mayLoseMask(mlir::Operation *access, const SpecializeOptions &options);

/// Gives each early return a block of its own. If they share one, MLIR structures them with flags
/// in place of nested branches.
void separateReturns(tt::FuncOp kernel);

/// Spells each product that a split has marked with its rounding, which keeps LLVM and ptxas from
/// contracting it.
void roundMarkedProducts(mlir::Operation *kernel);

void mergeSmallPrograms(tt::FuncOp kernel, const SpecializeOptions &options);
void splitMaskedLoops(tt::FuncOp kernel, const SpecializeOptions &options);
void scalarizeUniformLoads(tt::FuncOp kernel, const SpecializeOptions &options);
void dropSigns(tt::FuncOp kernel, const SpecializeOptions &options);
void chooseStages(tt::FuncOp kernel, const SpecializeOptions &options);
void startLongestFirst(tt::FuncOp kernel, const SpecializeOptions &options);
void derivePipes(tt::FuncOp kernel, const SpecializeOptions &options);

/// Unlike the others, these take TTGIR.
void deferSubnormals(tt::FuncOp kernel, const SpecializeOptions &options);
void pinAccumulators(tt::FuncOp kernel, const SpecializeOptions &options);
void copyDuringDots(tt::FuncOp kernel, const SpecializeOptions &options);
void prefetchIndices(tt::FuncOp kernel, const SpecializeOptions &options);
void dequantizeInMantissas(tt::FuncOp kernel, const SpecializeOptions &options);
void swizzleBuffers(tt::FuncOp kernel, const SpecializeOptions &options);

/// So do these, of any kernel.
void widenByteIndices(tt::FuncOp kernel, const SpecializeOptions &options);
void waitForPredecessor(tt::FuncOp kernel);

/// In the PTX of a kernel with `dot`, has each asynchronous copy fetch its whole cache line.
std::string prefetchWholeLines(llvm::StringRef ptx);

/// Whether the sizes of a launch make a load in a loop around `dot` the same in every lane.
void guardUniformLoads(mlir::Operation *kernel, const SpecializeOptions &options,
                       GuardBuilder &guards);

/// Whether a launch would gain from merged programs. `mergeSmallPrograms` acts on the answer.
/// Returns false if the kernel cannot be merged.
bool guardMerging(mlir::Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards);

/// Whether a comparison in the masks of a matmul's loads holds in every lane.
void guardMasksOfOperands(mlir::Operation *kernel, const SpecializeOptions &options,
                          GuardBuilder &guards, LaunchFacts &facts);

/// Whether a loop that might be split has too few iterations in a launch for that to pay.
void guardShortLoops(mlir::Operation *kernel, const SpecializeOptions &options,
                     GuardBuilder &guards);

/// Whether a launch has so many programs with tiny blocks that each should have fewer warps.
void guardWarps(mlir::Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards);

/// Whether a launch has so few programs that more stages take no room from others.
void guardStages(mlir::Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards);

} // namespace tilewright::nvidia
