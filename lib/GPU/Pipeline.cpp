#include "GPU/Pipeline.h"

#include "Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tilewright {

void addTtirPreparation(OpPassManager &passes, const GpuOptions &options) {
  if (!options.folding.constants.empty())
    passes.addNestedPass<tt::FuncOp>(createFoldArguments(options.folding));
  if (options.guardsDivisors)
    passes.addPass(createGuardMaskedDivisors());
}

void buildTtirPipeline(OpPassManager &passes, const GpuOptions &options) {
  addTtirPreparation(passes, options);
  passes.addPass(createSpecializeIndices(options.specialize));
  if (options.specialize.candidate)
    passes.addNestedPass<tt::FuncOp>(createCheckCandidate());
  if (const SpecializeIndicesOptions &given = options.specialize; given.schedule) {
    OpPassManager &kernel = passes.nest<tt::FuncOp>();
    auto add = [&]<typename Options>(std::unique_ptr<Pass> (*create)(Options)) {
      kernel.addPass(create({given.capability, given.warps, given.stages, given.force}));
    };
    add(createScalarizeUniformLoads);
    add(createDropSigns);
    // This splits the loops that it merges.
    add(createMergePrograms);
    add(createSplitLoops);
    add(createStartLongestFirst);
    if (options.derivesPipes)
      kernel.addPass(createDerivePipes({given.capability, given.warps, given.stages,
                                        given.force || options.forcesPipes, options.pipes.triton}));
    add(createChooseStages);
  }
  // Last, because the range of a remainder is easier to see than that of a cursor.
  if (options.carriesCursors)
    passes.addPass(createCarryGpuCursors());
  if (options.derivesPipes)
    passes.addPass(createExportPipes());
}

void buildTtgirPipeline(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createOptimizeLayouts(options.layouts));
  if (const SpecializeIndicesOptions &given = options.specialize; given.schedule)
    passes.addNestedPass<tt::FuncOp>(
        createDeferSubnormals({given.capability, given.warps, given.stages, given.force}));
}

void buildDependentLaunchPipeline(OpPassManager &passes, const GpuOptions &) {
  passes.addNestedPass<tt::FuncOp>(createWaitForPredecessor());
}

void buildTtirPipelineForPipes(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createImportPipes());
  passes.addPass(createGuardMaskedDivisors());
  if (options.carriesCursors)
    passes.addPass(createCarryCursors());
  passes.addNestedPass<tt::FuncOp>(createSelectSharedAccesses());
  passes.addPass(createSplitWorkers());
}

void buildTtgirPipelineForPipes(OpPassManager &passes, const GpuOptions &options) {
  passes.addPass(createJoinWorkers());
  passes.addNestedPass<tt::FuncOp>(createLowerGpuPipes(options.pipes));
}

} // namespace tilewright
