#include "CPU/Pipeline.h"

#include "CPU/Passes.h"
#include "ToLinalg/Passes.h"
#include "Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void tilewright::buildCpuPipeline(OpPassManager &passes, const Target &target) {
  std::string cpu = target.name.str();
  passes.addPass(createImportPipes());
  passes.addPass(createFlattenKernel());
  passes.addPass(createCarryCursors());
  passes.addPass(createPipesToCoroutinesPass());
  passes.addPass(createFlattenHypercubes());
  passes.addPass(createDecouplePointers());
  passes.addPass(createTritonToLinalgPass({.laneWise = true}));
  passes.addPass(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createFusePass({cpu}));
  passes.addPass(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createTileForCpuPass({cpu}));
  passes.addPass(createVectorizePass({cpu}));
  passes.addPass(createExpandMathPass({cpu}));
  passes.addPass(createCSEPass());
  passes.addPass(createLowerToLlvmPass());
}
