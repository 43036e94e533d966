// The CPU pipeline, from TTIR to the LLVM dialect. Read this file from top to bottom.

#include "CPU/Pipeline.h"

#include "CPU/Passes.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

#include <set>

using namespace mlir;

namespace tilewright {

static void addFlattening(OpPassManager &passes) {
  passes.addPass(createImportPipes());
  passes.addPass(createFlattenKernel());
}

void addFuseSteps(OpPassManager &kernel, const std::string &cpu) {
  kernel.addPass(createForwardInvariantsPass());
  kernel.addPass(createIfToSelectPass());
  kernel.addPass(createUnrollShortLoopsPass());
  kernel.addPass(createSpecializeSingleTripsPass());
  kernel.addPass(createGroupAtomicsPass({cpu}));
  kernel.addPass(createNarrowMatmulsPass({cpu}));
  kernel.addPass(createOrderLoopsPass());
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
  kernel.addPass(createTileMatmulsPass({cpu}));
  kernel.addPass(createBorrowOperandsPass());
  kernel.addPass(createSpecializeInteriorsPass());
  kernel.addPass(createTileStripsPass({cpu}));
}

void addVectorizeSteps(OpPassManager &passes, const std::string &cpu) {
  passes.addNestedPass<func::FuncOp>(createBufferizePass());
  passes.addNestedPass<func::FuncOp>(createVectorizeMatmulsPass({cpu}));
  passes.addPass(createVectorizeStripsPass({cpu}));
}

static void addFusion(OpPassManager &passes, const Target &target) {
  passes.addPass(createCarryCursors());
  passes.addPass(createPipesToCoroutinesPass());
  passes.addPass(createFlattenHypercubes());
  passes.addPass(createDecouplePointers());
  passes.addPass(createTritonToLinalgPass({.laneWise = true}));
  passes.addPass(createCSEPass());
  OpPassManager &kernel = passes.nest<func::FuncOp>();
  kernel.addPass(createLoopOverProgramsPass());
  addFuseSteps(kernel, target.name.str());
  passes.addPass(createCSEPass());
}

static void addTiling(OpPassManager &passes, const Target &target) {
  addTileSteps(passes.nest<func::FuncOp>(), target.name.str());
}

void buildCpuPipeline(OpPassManager &passes, const Target &target, unsigned checks) {
  addFlattening(passes);
  if (checks != 0)
    passes.addPass(createInsertChecksPass({checks}));
  passes.addPass(createMarkWaitsPass());
  addFusion(passes, target);
  addTiling(passes, target);
  addVectorizeSteps(passes, target.name.str());
  passes.addPass(createExpandMathPass({target.name.str()}));
  passes.addPass(createCSEPass());
  passes.addPass(createLowerToLlvmPass());
}

LogicalResult explainForCpu(ModuleOp module, const Target &target) {
  PassManager passes(module.getContext());
  addFlattening(passes);
  passes.addPass(createLabelOperationsPass());
  addFusion(passes, target);
  passes.addNestedPass<func::FuncOp>(createExplainLoopsPass());
  addTiling(passes, target);
  addVectorizeSteps(passes, target.name.str());

  // Unrolling and inlining make many copies of an operation, with the same remarks.
  std::set<std::pair<const void *, std::string>> seen;
  ScopedDiagnosticHandler dropRepeats(module.getContext(), [&](Diagnostic &remark) {
    return success(!seen.emplace(remark.getLocation().getAsOpaquePointer(), remark.str()).second);
  });
  OwningOpRef<ModuleOp> copy = module.clone();
  return passes.run(*copy);
}

} // namespace tilewright
