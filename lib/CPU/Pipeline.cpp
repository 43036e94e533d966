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

void addFusion(OpPassManager &passes, const Target &target) {
  passes.addPass(createCarryCursors());
  passes.addPass(createPipesToCoroutinesPass());
  passes.addPass(createFlattenHypercubes());
  passes.addPass(createDecouplePointers());
  passes.addPass(createTritonToLinalgPass({.laneWise = true}));
  passes.addPass(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createFusePass({target.name.str()}));
  passes.addPass(createCSEPass());
}

void addTiling(OpPassManager &passes, const Target &target) {
  passes.addNestedPass<func::FuncOp>(createTileForCpuPass({target.name.str()}));
}

void buildCpuPipeline(OpPassManager &passes, const Target &target, unsigned checks) {
  addFlattening(passes);
  if (checks != 0)
    passes.addPass(createInsertChecksPass({checks}));
  passes.addPass(createMarkWaitsPass());
  addFusion(passes, target);
  addTiling(passes, target);
  passes.addPass(createVectorizePass({target.name.str()}));
  passes.addPass(createExpandMathPass({target.name.str()}));
  passes.addPass(createCSEPass());
  passes.addPass(createLowerToLlvmPass());
}

} // namespace tilewright
