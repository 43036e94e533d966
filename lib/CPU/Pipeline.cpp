// The CPU pipeline, from TTIR to the LLVM dialect. Read this file from top to bottom.

#include "CPU/Pipeline.h"

#include "CPU/Passes.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {

void addFlattening(OpPassManager &passes) {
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
  kernel.addPass(createLoopInvariantCodeMotionPass());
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

void addFusion(OpPassManager &passes, const Target &target) {
  passes.addPass(createCarryCursors());
  passes.addPass(createPipesToCoroutinesPass());
  passes.addPass(createFlattenHypercubes());
  passes.addPass(createDecouplePointers());
  passes.addPass(createTritonToLinalgPass({.laneWise = true}));
  passes.addPass(createCSEPass());
  addFuseSteps(passes.nest<func::FuncOp>(), target.name.str());
  passes.addPass(createCSEPass());
}

void addTiling(OpPassManager &passes, const Target &target) {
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

} // namespace tilewright
