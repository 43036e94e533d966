// Every pass that a kernel meets on its way to a GPU. Triton's own stages come between the parts.

#pragma once

#include "GPU/Passes.h"

namespace tilewright {

struct GpuOptions {
  bool guardsDivisors = true, carriesCursors = true;
  /// The TTIR pipeline may then give a kernel that must take the route for pipes.
  bool derivesPipes = false, forcesPipes = false;
  FoldArgumentsOptions folding;
  SpecializeIndicesOptions specialize;
  OptimizeLayoutsOptions layouts;
  LayOutSumsOptions sums = {};
  AwaitProductsOptions products = {};
  LowerGpuPipesOptions pipes = {};
};

/// What precedes specialization. The guards of a launch are derived from its output.
void addTtirPreparation(mlir::OpPassManager &passes, const GpuOptions &options);
void buildTtirPipeline(mlir::OpPassManager &passes, const GpuOptions &options);
void buildTtgirPipeline(mlir::OpPassManager &passes, const GpuOptions &options);
/// Apart from that, so that the launcher learns whether it has changed the kernel.
void buildDependentLaunchPipeline(mlir::OpPassManager &passes, const GpuOptions &options);

/// These take the place of all three for a kernel with pipes.
void buildTtirPipelineForPipes(mlir::OpPassManager &passes, const GpuOptions &options);
void buildTtgirPipelineForPipes(mlir::OpPassManager &passes, const GpuOptions &options);

} // namespace tilewright
