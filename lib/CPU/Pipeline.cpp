// The CPU pipeline, from TTIR to the LLVM dialect.

#include "CPU/Pipeline.h"

#include "CPU/Passes.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

#include <set>

using namespace mlir;

namespace tilewright {

/// From TTIR to loops over vectors. A pipeline that `explains` also emits remarks on its way.
static void addLowering(OpPassManager &passes, const std::string &cpu, unsigned checks,
                        bool explains) {
  passes.addPass(createImportPipes());
  passes.addPass(createFlattenKernel());
  passes.addPass(createExpandPtxPass());
  if (checks != 0)
    passes.addPass(createInsertChecksPass({checks}));
  passes.addPass(explains ? createLabelOperationsPass() : createMarkWaitsPass());
  passes.addPass(createInsertFencesPass({cpu}));
  passes.addPass(createCarryCursors());
  passes.addPass(createPipesToCoroutinesPass());
  passes.addPass(createFlattenHypercubes());
  passes.addPass(createSimplifyExactConversionsPass());
  passes.addPass(createDecouplePointers());
  passes.addPass(createTritonToLinalgPass({.laneWise = true}));
  passes.addPass(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createLoopOverProgramsPass());
  addFuseSteps(passes.nest<func::FuncOp>(), cpu);
  passes.addPass(createCSEPass());
  if (explains)
    passes.addNestedPass<func::FuncOp>(createExplainLoopsPass());
  addTileSteps(passes.nest<func::FuncOp>(), cpu);
  addVectorizeSteps(passes, cpu);
}

void buildCpuPipeline(OpPassManager &passes, const Target &target, unsigned checks) {
  addLowering(passes, target.name.str(), checks, /*explains=*/false);
  passes.addPass(createExpandMathPass({target.name.str()}));
  passes.addPass(createCSEPass());
  passes.addPass(createLowerToLlvmPass());
}

void addFuseSteps(OpPassManager &kernel, const std::string &cpu) {
  kernel.addPass(createForwardInvariantsPass());
  kernel.addPass(createIfToSelectPass());
  kernel.addPass(createUnrollShortLoopsPass());
  kernel.addPass(createSpecializeSingleTripsPass());
  kernel.addPass(createLockAtomicRowsPass({cpu}));
  kernel.addPass(createGroupAtomicsPass({cpu}));
  kernel.addPass(createNarrowMatmulsPass({cpu}));
  kernel.addPass(createOrderLoopsPass());
  kernel.addPass(createSpecializeThinMatmulsPass({cpu}));
  kernel.addPass(createStreamRowsPass({cpu}));
  kernel.addPass(createPackMatmulsPass({cpu}));
  // Above all, this hoists the conversion and transposition of a matmul's invariant operand.
  kernel.addPass(createHoistInvariantsPass());
  kernel.addPass(createPrefetchGathersPass({cpu}));
  kernel.addPass(createFuseGenericsPass({cpu}));
  kernel.addPass(createPrefetchRowsPass({cpu}));
  kernel.addPass(createStreamStoresPass({cpu}));
  kernel.addPass(createGuardOverlapPass());
}

void addTileSteps(OpPassManager &kernel, const std::string &cpu) {
  kernel.addPass(createMarkBorrowsPass({cpu}));
  kernel.addPass(createInsertPollsPass());
  kernel.addPass(createAssignDestinationsPass());
  kernel.addPass(createPadMatmulsPass());
  kernel.addPass(createKeepOperandsPass({cpu}));
  kernel.addPass(createTileMatmulsPass({cpu}));
  kernel.addPass(createBorrowOperandsPass());
  kernel.addPass(createShrinkUpdatesPass());
  kernel.addPass(createSpecializeInteriorsPass());
  kernel.addPass(createTileStripsPass({cpu}));
}

void addVectorizeSteps(OpPassManager &passes, const std::string &cpu) {
  passes.addNestedPass<func::FuncOp>(createBufferizePass());
  passes.addNestedPass<func::FuncOp>(createVectorizeMatmulsPass({cpu}));
  passes.addPass(createVectorizeStripsPass({cpu}));
}

LogicalResult explainForCpu(ModuleOp module, const Target &target) {
  PassManager passes(module.getContext());
  addLowering(passes, target.name.str(), /*checks=*/0, /*explains=*/true);

  // Unrolling and inlining make many copies of an operation, with the same remarks.
  std::set<std::pair<const void *, std::string>> seen;
  ScopedDiagnosticHandler dropRepeats(module.getContext(), [&](Diagnostic &remark) {
    return success(!seen.emplace(remark.getLocation().getAsOpaquePointer(), remark.str()).second);
  });
  OwningOpRef<ModuleOp> copy = module.clone();
  return passes.run(*copy);
}

} // namespace tilewright
