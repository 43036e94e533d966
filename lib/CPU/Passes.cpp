// Each pass is a thin wrapper of the function that does its work.

#include "CPU/Passes.h"

#include "CPU/Check/InsertChecks.h"
#include "CPU/Explain/Remarks.h"
#include "CPU/Fusion/Transforms.h"
#include "CPU/Grid/Transforms.h"
#include "CPU/Grid/Waits.h"
#include "CPU/Math/ExpandMath.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/Memory/Transforms.h"
#include "CPU/Pipeline.h"
#include "CPU/Pipes/LowerPipes.h"
#include "CPU/Prefetch/Transforms.h"
#include "CPU/Ptx/ExpandPtx.h"
#include "CPU/ToLLVM/LowerToLlvm.h"
#include "CPU/Vectorize/Tiles.h"
#include "CPU/Vectorize/Vectorize.h"
#include "Dialect/TW/Ops.h"
#include "Transforms/EdgeCases.h"
#include "Transforms/PassOf.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_ASSIGNDESTINATIONSPASS
#define GEN_PASS_DEF_BORROWOPERANDSPASS
#define GEN_PASS_DEF_BUFFERIZEPASS
#define GEN_PASS_DEF_EXPANDMATHPASS
#define GEN_PASS_DEF_EXPANDPTXPASS
#define GEN_PASS_DEF_EXPLAINPASS
#define GEN_PASS_DEF_EXPLAINLOOPSPASS
#define GEN_PASS_DEF_FORWARDINVARIANTSPASS
#define GEN_PASS_DEF_FUSEPASS
#define GEN_PASS_DEF_FUSEGENERICSPASS
#define GEN_PASS_DEF_GROUPATOMICSPASS
#define GEN_PASS_DEF_GUARDOVERLAPPASS
#define GEN_PASS_DEF_HOISTINVARIANTSPASS
#define GEN_PASS_DEF_IFTOSELECTPASS
#define GEN_PASS_DEF_INSERTCHECKSPASS
#define GEN_PASS_DEF_INSERTFENCESPASS
#define GEN_PASS_DEF_INSERTPOLLSPASS
#define GEN_PASS_DEF_KEEPOPERANDSPASS
#define GEN_PASS_DEF_LABELOPERATIONSPASS
#define GEN_PASS_DEF_LOCKATOMICROWSPASS
#define GEN_PASS_DEF_LOOPOVERPROGRAMSPASS
#define GEN_PASS_DEF_LOWERTOLLVMPASS
#define GEN_PASS_DEF_MARKBORROWSPASS
#define GEN_PASS_DEF_MARKWAITSPASS
#define GEN_PASS_DEF_NARROWMATMULSPASS
#define GEN_PASS_DEF_ORDERLOOPSPASS
#define GEN_PASS_DEF_PACKMATMULSPASS
#define GEN_PASS_DEF_PADMATMULSPASS
#define GEN_PASS_DEF_PIPESTOCOROUTINESPASS
#define GEN_PASS_DEF_PREFETCHGATHERSPASS
#define GEN_PASS_DEF_PREFETCHROWSPASS
#define GEN_PASS_DEF_SHRINKUPDATESPASS
#define GEN_PASS_DEF_SIMPLIFYEXACTCONVERSIONSPASS
#define GEN_PASS_DEF_SPECIALIZEINTERIORSPASS
#define GEN_PASS_DEF_SPECIALIZESINGLETRIPSPASS
#define GEN_PASS_DEF_SPECIALIZETHINMATMULSPASS
#define GEN_PASS_DEF_STREAMROWSPASS
#define GEN_PASS_DEF_STREAMSTORESPASS
#define GEN_PASS_DEF_TILEFORCPUPASS
#define GEN_PASS_DEF_TILEMATMULSPASS
#define GEN_PASS_DEF_TILESTRIPSPASS
#define GEN_PASS_DEF_UNROLLSHORTLOOPSPASS
#define GEN_PASS_DEF_VECTORIZEPASS
#define GEN_PASS_DEF_VECTORIZEMATMULSPASS
#define GEN_PASS_DEF_VECTORIZESTRIPSPASS
#include "CPU/Passes.h.inc"

/// As `PassOf`, for a function that also takes the target that the `cpu` option names.
template <template <typename> class Base, auto function>
struct CpuPassOf : Base<CpuPassOf<Base, function>> {
  using Base<CpuPassOf>::Base;
  void runOnOperation() override {
    auto op = this->getOperation();
    std::optional<Target> target = Target::byName(this->cpu);
    if (!target) {
      emitError(op.getLoc()) << "unknown cpu '" << this->cpu << "'";
      return this->signalPassFailure();
    }
    if constexpr (std::is_void_v<decltype(function(op, *target))>)
      function(op, *target);
    else if (failed(function(op, *target)))
      this->signalPassFailure();
  }
};

/// One name for the passes that `addSteps` lists. Unlike a registered pipeline, it can be named in
/// options such as `--mlir-print-ir-after`.
template <template <typename> class Base, auto addSteps>
struct PipelineOf : Base<PipelineOf<Base, addSteps>> {
  using Base<PipelineOf>::Base;
  void runOnOperation() override {
    OpPassManager steps(this->getOperation()->getName());
    addSteps(steps, this->cpu);
    if (failed(this->runPipeline(steps, this->getOperation())))
      this->signalPassFailure();
  }
};

static LogicalResult vectorizeStrips(ModuleOp module, const Target &target) {
  return success(llvm::all_of(module.getOps<func::FuncOp>(), [&](func::FuncOp kernel) {
    return succeeded(vectorize(kernel, target));
  }));
}

static LogicalResult defineAndExpandMath(ModuleOp module, const Target &target) {
  defineEdgeCases(module);
  return expandMath(module, target);
}

static void markAllWaits(ModuleOp module) {
  llvm::for_each(module.getOps<tt::FuncOp>(), markWaits);
}

static void insertAllFences(ModuleOp module, const Target &target) {
  if (target.reordersAccesses)
    llvm::for_each(module.getOps<tt::FuncOp>(), insertFences);
}

/// Runs `step` only if the matmuls have the form that `--tw-triton-to-linalg` gives them.
template <auto step, typename... Options>
static LogicalResult onTensorMatmuls(func::FuncOp kernel, const Options &...options) {
  for (linalg::LinalgOp matmul : matmulsOf(kernel))
    if (!matmul.hasPureTensorSemantics() || matmul.hasDynamicShape())
      return matmul->emitOpError("must work on tensors of static shape");
  if constexpr (std::is_void_v<decltype(step(kernel, options...))>)
    return step(kernel, options...), success();
  else
    return step(kernel, options...);
}

namespace {

struct InsertChecksPass : impl::InsertChecksPassBase<InsertChecksPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(insertChecks(getOperation(), checks)))
      signalPassFailure();
  }
};

} // namespace

template struct CpuPassOf<impl::ExplainPassBase, explainForCpu>;
template struct PassOf<impl::ExpandPtxPassBase, expandPtx>;
template struct PassOf<impl::LabelOperationsPassBase, labelOperations>;
template struct PassOf<impl::ExplainLoopsPassBase, explainLoops>;
template struct PassOf<impl::MarkWaitsPassBase, markAllWaits>;
template struct CpuPassOf<impl::InsertFencesPassBase, insertAllFences>;
template struct PassOf<impl::PipesToCoroutinesPassBase, lowerPipesToCoroutines>;
template struct PassOf<impl::SimplifyExactConversionsPassBase, simplifyExactConversions>;
template struct PassOf<impl::LoopOverProgramsPassBase, loopOverPrograms>;

template struct PipelineOf<impl::FusePassBase, addFuseSteps>;
template struct PassOf<impl::ForwardInvariantsPassBase, forwardInvariants>;
template struct PassOf<impl::IfToSelectPassBase, convertIfsToSelects>;
template struct PassOf<impl::UnrollShortLoopsPassBase, unrollShortLoops>;
template struct PassOf<impl::SpecializeSingleTripsPassBase, specializeSingleTrips>;
template struct CpuPassOf<impl::LockAtomicRowsPassBase, lockAtomicRows>;
template struct CpuPassOf<impl::GroupAtomicsPassBase, groupAtomics>;
template struct CpuPassOf<impl::NarrowMatmulsPassBase, onTensorMatmuls<narrowMatmuls, Target>>;
template struct PassOf<impl::OrderLoopsPassBase, orderLoops>;
template struct CpuPassOf<impl::SpecializeThinMatmulsPassBase,
                          onTensorMatmuls<specializeThinMatmuls, Target>>;
template struct CpuPassOf<impl::StreamRowsPassBase, streamRows>;
template struct CpuPassOf<impl::PackMatmulsPassBase, onTensorMatmuls<packMatmuls, Target>>;
template struct PassOf<impl::HoistInvariantsPassBase, hoistInvariants>;
template struct CpuPassOf<impl::PrefetchGathersPassBase, prefetchGathers>;
template struct CpuPassOf<impl::FuseGenericsPassBase, fuseGenerics>;
template struct CpuPassOf<impl::PrefetchRowsPassBase, prefetchRows>;
template struct CpuPassOf<impl::StreamStoresPassBase, streamStores>;
template struct PassOf<impl::GuardOverlapPassBase, guardOverlap>;

template struct PipelineOf<impl::TileForCpuPassBase, addTileSteps>;
template struct CpuPassOf<impl::MarkBorrowsPassBase, markBorrows>;
template struct PassOf<impl::InsertPollsPassBase, insertPolls>;
template struct PassOf<impl::AssignDestinationsPassBase, assignDestinations>;
template struct PassOf<impl::PadMatmulsPassBase, onTensorMatmuls<padMatmuls>>;
template struct CpuPassOf<impl::KeepOperandsPassBase, onTensorMatmuls<keepOperands, Target>>;
template struct CpuPassOf<impl::TileMatmulsPassBase, onTensorMatmuls<tileMatmuls, Target>>;
template struct PassOf<impl::BorrowOperandsPassBase, borrowOperands>;
template struct PassOf<impl::ShrinkUpdatesPassBase, shrinkUpdates>;
template struct PassOf<impl::SpecializeInteriorsPassBase, specializeInteriors>;
template struct CpuPassOf<impl::TileStripsPassBase, tileForTarget>;

template struct PipelineOf<impl::VectorizePassBase, addVectorizeSteps>;
template struct PassOf<impl::BufferizePassBase, bufferizeIntoArena>;
template struct CpuPassOf<impl::VectorizeMatmulsPassBase, vectorizeMatmuls>;
template struct CpuPassOf<impl::VectorizeStripsPassBase, vectorizeStrips>;

template struct CpuPassOf<impl::ExpandMathPassBase, defineAndExpandMath>;
template struct PassOf<impl::LowerToLlvmPassBase, lowerToLlvm>;

} // namespace tilewright
