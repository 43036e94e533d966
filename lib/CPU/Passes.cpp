// Each pass is a thin wrapper of the function that does its work.

#include "CPU/Passes.h"

#include "CPU/Check/InsertChecks.h"
#include "CPU/Explain/Explain.h"
#include "CPU/Fusion/Atomics.h"
#include "CPU/Fusion/CheapBranches.h"
#include "CPU/Fusion/FewTrips.h"
#include "CPU/Fusion/Fuse.h"
#include "CPU/Fusion/Interior.h"
#include "CPU/Fusion/Invariants.h"
#include "CPU/Fusion/LoopOrder.h"
#include "CPU/Fusion/SingleTrips.h"
#include "CPU/Grid/Polls.h"
#include "CPU/Grid/Waits.h"
#include "CPU/Math/ExpandMath.h"
#include "CPU/Matmul/Borrow.h"
#include "CPU/Matmul/Pairs.h"
#include "CPU/Matmul/TileMatmuls.h"
#include "CPU/Memory/Arena.h"
#include "CPU/Memory/Destinations.h"
#include "CPU/Memory/Overlap.h"
#include "CPU/Memory/Prefetch.h"
#include "CPU/Memory/StreamingStores.h"
#include "CPU/Pipeline.h"
#include "CPU/Pipes/LowerPipes.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "CPU/Vectorize/Tiles.h"
#include "CPU/Vectorize/Vectorize.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/EdgeCases.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_EXPANDMATHPASS
#define GEN_PASS_DEF_EXPLAINPASS
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_INSERTCHECKSPASS
#define GEN_PASS_DEF_LOWERTOLLVMPASS
#define GEN_PASS_DEF_MARKWAITSPASS
#define GEN_PASS_DEF_PIPESTOCOROUTINESPASS
#define GEN_PASS_DEF_TILEFORCPUPASS
#define GEN_PASS_DEF_VECTORIZEPASS
#include "CPU/Passes.h.inc"

namespace {

/// Runs `transform` for the target that a pass's `cpu` option names.
template <typename OpT, typename Transform>
LogicalResult forTarget(OpT op, StringRef cpu, Transform transform) {
  if (std::optional<Target> target = Target::byName(cpu))
    return transform(op, *target);
  return emitError(op->getLoc()) << "unknown cpu '" << cpu << "'";
}

LogicalResult fuse(func::FuncOp kernel, const Target &target) {
  forwardInvariantState(kernel);
  selectBetweenCheapBranches(kernel);
  unrollFewTrips(kernel);
  specializeSingleTrips(kernel);
  groupAtomicAdditions(kernel, target);
  narrowFactors(kernel, target);
  orientLoops(kernel);
  pairFactors(kernel);
  // Above all, this hoists the conversion and transposition of a product's invariant factor.
  kernel.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  prefetchGatheredRows(kernel);
  numberLoads(kernel);
  fuseGenerics(kernel);
  prefetchRegularRows(kernel);
  streamLastStores(kernel);
  kernel.walk(protectSnapshots);
  return success();
}

LogicalResult tile(func::FuncOp kernel, const Target &target) {
  if (failed(checkLoopDepth(kernel)))
    return failure();
  markFactorsToBorrow(kernel, target);
  insertPolls(kernel);
  assignDestinations(kernel);
  if (failed(tileProducts(kernel, target)))
    return failure();
  kernel.walk([&](linalg::GenericOp op) {
    if (failed(borrow(op)))
      specializeInterior(op);
  });
  return tileForTarget(kernel, target);
}

LogicalResult bufferizeAndVectorize(ModuleOp module, const Target &target) {
  return success(llvm::all_of(module.getOps<func::FuncOp>(), [&](func::FuncOp kernel) {
    return succeeded(bufferizeIntoArena(kernel)) && succeeded(vectorize(kernel, target));
  }));
}

struct InsertChecksPass : impl::InsertChecksPassBase<InsertChecksPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(insertChecks(getOperation(), checks)))
      signalPassFailure();
  }
};

struct ExplainPass : impl::ExplainPassBase<ExplainPass> {
  using Base::Base;
  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes;
    buildCpuPipeline(passes, Target::host());
    passes.getDependentDialects(registry);
  }
  void runOnOperation() override {
    if (failed(forTarget(getOperation(), cpu, explainForCpu)))
      signalPassFailure();
  }
};

struct MarkWaitsPass : impl::MarkWaitsPassBase<MarkWaitsPass> {
  void runOnOperation() override {
    for (auto kernel : getOperation().getOps<tt::FuncOp>())
      markWaits(kernel);
  }
};

struct PipesToCoroutinesPass : impl::PipesToCoroutinesPassBase<PipesToCoroutinesPass> {
  void runOnOperation() override {
    if (failed(lowerPipesToCoroutines(getOperation())))
      signalPassFailure();
  }
};

struct FusePass : impl::FusePassBase<FusePass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(forTarget(getOperation(), cpu, fuse)))
      signalPassFailure();
  }
};

struct TileForCpuPass : impl::TileForCpuPassBase<TileForCpuPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(forTarget(getOperation(), cpu, tile)))
      signalPassFailure();
  }
};

struct VectorizePass : impl::VectorizePassBase<VectorizePass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(forTarget(getOperation(), cpu, bufferizeAndVectorize)))
      signalPassFailure();
  }
};

struct LowerToLlvmPass : impl::LowerToLlvmPassBase<LowerToLlvmPass> {
  void runOnOperation() override {
    if (failed(lowerToLlvm(getOperation())))
      signalPassFailure();
  }
};

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  using Base::Base;
  void runOnOperation() override {
    defineEdgeCases(getOperation());
    if (failed(forTarget(getOperation(), cpu, expandMath)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
