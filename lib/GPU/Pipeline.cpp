#include "GPU/Pipeline.h"

#include "Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tilewright {

template <typename Options>
static void addScheduleStep(OpPassManager &passes, const GpuOptions &options,
                            std::unique_ptr<Pass> (*create)(Options)) {
  if (const SpecializeIndicesOptions &given = options.specialize; given.schedule)
    passes.addNestedPass<tt::FuncOp>(
        create({given.capability, given.warps, given.stages, given.force}));
}

static void addTtirWorkarounds(OpPassManager &passes) {
  passes.addPass(createSelectFillers());
  passes.addPass(createTruncateBytes());
  passes.addPass(createKeepElementsInOrder());
  passes.addPass(createUnpipelineBranches());
}

void addTtirPreparation(OpPassManager &passes, const GpuOptions &options) {
  if (!options.folding.constants.empty())
    passes.addNestedPass<tt::FuncOp>(createFoldArguments(options.folding));
  if (options.specialize.narrow)
    passes.addPass(createFormMinMax());
  if (options.guardsDivisors)
    passes.addPass(createGuardMaskedDivisors());
  addTtirWorkarounds(passes);
}

void buildTtirPipeline(OpPassManager &passes, const GpuOptions &options) {
  addTtirPreparation(passes, options);
  passes.addPass(createSpecializeIndices(options.specialize));
  if (options.specialize.candidate)
    passes.addNestedPass<tt::FuncOp>(createCheckCandidate());
  addScheduleStep(passes, options, createScalarizeUniformLoads);
  addScheduleStep(passes, options, createDropSigns);
  // This splits the loops that it merges.
  addScheduleStep(passes, options, createMergePrograms);
  addScheduleStep(passes, options, createSplitLoops);
  addScheduleStep(passes, options, createStartLongestFirst);
  if (const SpecializeIndicesOptions &given = options.specialize;
      given.schedule && options.derivesPipes)
    passes.addNestedPass<tt::FuncOp>(
        createDerivePipes({given.capability, given.warps, given.stages,
                           given.force || options.forcesPipes, options.pipes.triton}));
  addScheduleStep(passes, options, createChooseStages);
  // Last, because the range of a remainder is easier to see than that of a cursor.
  if (options.carriesCursors)
    passes.addPass(createCarryGpuCursors());
  passes.addPass(createPinLoopReductions());
  if (options.derivesPipes)
    passes.addPass(createExportPipes());
}

void buildTtgirPipeline(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createOptimizeLayouts(options.layouts));
  if (!options.sums.types.empty())
    passes.addPass(createLayOutSums(options.sums));
  passes.addPass(createDropCopies());
  passes.addPass(createAwaitProducts(options.products));
  addScheduleStep(passes, options, createCopyDuringDots);
  addScheduleStep(passes, options, createPrefetchIndices);
  addScheduleStep(passes, options, createDequantize);
  addScheduleStep(passes, options, createDeferSubnormals);
  addScheduleStep(passes, options, createPinAccumulators);
  addScheduleStep(passes, options, createSwizzleBuffers);
  addScheduleStep(passes, options, createWidenByteIndices);
}

void buildDependentLaunchPipeline(OpPassManager &passes, const GpuOptions &) {
  passes.addNestedPass<tt::FuncOp>(createWaitForPredecessor());
}

void buildTtirPipelineForPipes(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createImportPipes());
  passes.addPass(createGuardMaskedDivisors());
  addTtirWorkarounds(passes);
  if (options.carriesCursors)
    passes.addPass(createCarryCursors());
  passes.addPass(createPinLoopReductions());
  passes.addNestedPass<tt::FuncOp>(createSelectSharedAccesses());
  passes.addPass(createSplitWorkers());
}

void buildTtgirPipelineForPipes(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createDropCopies());
  passes.addPass(createJoinWorkers());
  passes.addNestedPass<tt::FuncOp>(createLowerGpuPipes(options.pipes));
}

} // namespace tilewright
