// Each pass is a thin wrapper of the function that does its work.

#include "GPU/Passes.h"

#include "Dialect/TTG/Ops.h"
#include "Dialect/TW/Ops.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Layout/OptimizeLayouts.h"
#include "GPU/Pipes/Partitions.h"
#include "GPU/Pipes/Steps.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Specialize/GuardMaskedDivisors.h"
#include "GPU/Specialize/MinMax.h"
#include "GPU/Tune/Candidates.h"
#include "GPU/Tune/Constants.h"
#include "GPU/Tune/Sums.h"
#include "GPU/Variant.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Transforms/PassOf.h"
#include "Transforms/Transforms.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_CARRYGPUCURSORS
#define GEN_PASS_DEF_CHECKCANDIDATE
#define GEN_PASS_DEF_CHOOSESTAGES
#define GEN_PASS_DEF_COPYDURINGDOTS
#define GEN_PASS_DEF_DEFERSUBNORMALS
#define GEN_PASS_DEF_DEQUANTIZE
#define GEN_PASS_DEF_DERIVEPIPES
#define GEN_PASS_DEF_DROPSIGNS
#define GEN_PASS_DEF_FOLDARGUMENTS
#define GEN_PASS_DEF_FORMMINMAX
#define GEN_PASS_DEF_LAYOUTSUMS
#define GEN_PASS_DEF_WIDENBYTEINDICES
#define GEN_PASS_DEF_MERGEPROGRAMS
#define GEN_PASS_DEF_PINACCUMULATORS
#define GEN_PASS_DEF_PREFETCHINDICES
#define GEN_PASS_DEF_SCALARIZEUNIFORMLOADS
#define GEN_PASS_DEF_SPLITLOOPS
#define GEN_PASS_DEF_STARTLONGESTFIRST
#define GEN_PASS_DEF_SWIZZLEBUFFERS
#define GEN_PASS_DEF_GUARDMASKEDDIVISORS
#define GEN_PASS_DEF_JOINWORKERS
#define GEN_PASS_DEF_LOWERGPUPIPES
#define GEN_PASS_DEF_AWAITPRODUCTS
#define GEN_PASS_DEF_DROPCOPIES
#define GEN_PASS_DEF_KEEPELEMENTSINORDER
#define GEN_PASS_DEF_TRUNCATEBYTES
#define GEN_PASS_DEF_UNPIPELINEBRANCHES
#define GEN_PASS_DEF_PINLOOPREDUCTIONS
#define GEN_PASS_DEF_OPTIMIZELAYOUTS
#define GEN_PASS_DEF_SELECTFILLERS
#define GEN_PASS_DEF_SELECTSHAREDACCESSES
#define GEN_PASS_DEF_SPECIALIZEINDICES
#define GEN_PASS_DEF_SPLITWORKERS
#define GEN_PASS_DEF_WAITFORPREDECESSOR
#include "GPU/Passes.h.inc"

nvidia::SpecializeOptions specializeOptions(const SpecializeIndicesOptions &given) {
  const auto &gpu = nvidia::Architecture::of(given.capability);
  return {gpu,
          gpu.tuning,
          given.warps,
          given.stages,
          given.narrow,
          given.reciprocals,
          given.align,
          given.masks,
          given.pipelining && (gpu.isTimed || given.force),
          given.schedule && gpu.matmulRows > 0 && (gpu.isTimed || given.force),
          given.force,
          given.opaque,
          given.ahead,
          given.candidate};
}

using nvidia::isKernel;

namespace {

struct SpecializeIndicesPass : impl::SpecializeIndicesBase<SpecializeIndicesPass> {
  using Base::Base;
  void runOnOperation() override {
    if (warps == 0) {
      emitError(getOperation().getLoc(), "the option 'warps' must be a positive number");
      return signalPassFailure();
    }
    auto options = specializeOptions({capability, warps, stages, force, narrow, reciprocals, align,
                                      answers, masks, pipelining, schedule, llvm::to_vector(opaque),
                                      ahead, candidate, alignedVersion});
    if (answers >= 0)
      return nvidia::specializeFor(answers, getOperation(), options);
    if (ahead && nvidia::specializeForLikelyAnswers(getOperation(), options))
      return;
    options.align &= alignedVersion;
    nvidia::specializeIndices(getOperation(), options);
  }
};

struct FoldArgumentsPass : impl::FoldArgumentsBase<FoldArgumentsPass> {
  using Base::Base;
  void runOnOperation() override {
    tt::FuncOp kernel = getOperation();
    SmallVector<nvidia::ConstantArgument> parsed(constants.size());
    for (auto [text, constant] : llvm::zip(constants, parsed))
      if (auto [number, value] = StringRef(text).split(':');
          number.getAsInteger(10, constant.first) || value.getAsInteger(10, constant.second)) {
        emitError(kernel.getLoc(), "a constant must be number:value, not '") << text << "'";
        return signalPassFailure();
      }
    if (isKernel(kernel) && failed(nvidia::foldArguments(kernel, parsed)))
      signalPassFailure();
  }
};

struct CheckCandidatePass : impl::CheckCandidateBase<CheckCandidatePass> {
  void runOnOperation() override {
    if (isKernel(getOperation()) && failed(nvidia::checkCandidate(getOperation())))
      signalPassFailure();
  }
};

struct LayOutSumsPass : impl::LayOutSumsBase<LayOutSumsPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(nvidia::layOutSums(getOperation(), types)))
      signalPassFailure();
  }
};

struct WaitForPredecessorPass : impl::WaitForPredecessorBase<WaitForPredecessorPass> {
  void runOnOperation() override {
    if (isKernel(getOperation()))
      nvidia::waitForPredecessor(getOperation());
  }
};

struct LowerGpuPipesPass : impl::LowerGpuPipesBase<LowerGpuPipesPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(nvidia::lowerPipes(getOperation(), triton)))
      signalPassFailure();
  }
};

struct AwaitProductsPass : impl::AwaitProductsBase<AwaitProductsPass> {
  using Base::Base;
  void runOnOperation() override { nvidia::awaitProducts(getOperation(), registers); }
};

struct CarryGpuCursorsPass : impl::CarryGpuCursorsBase<CarryGpuCursorsPass> {
  void runOnOperation() override {
    // Beside a `dot` a remainder costs nothing, and Triton's pipeline keeps a cursor for each
    // stage.
    ModuleOp module = getOperation();
    if (!nvidia::hasDot(module) && !nvidia::holdsFoldableSelect(module) && carryCursors(module))
      emitRemark(module.getBody()->front().getLoc(), "cursors: loops carry their remainders");
  }
};

struct OptimizeLayoutsPass : impl::OptimizeLayoutsBase<OptimizeLayoutsPass> {
  using Base::Base;
  void runOnOperation() override {
    nvidia::optimizeLayouts(getOperation(), {conflicts, backward, components, writeBacks, joint,
                                             force, choose, triton});
  }
};

} // namespace

template <template <typename> class Base, auto step>
struct SchedulePass : Base<SchedulePass<Base, step>> {
  using Base<SchedulePass>::Base;
  void runOnOperation() override {
    auto options = specializeOptions({.capability = this->capability,
                                      .warps = std::max(1U, +this->warps),
                                      .stages = this->stages,
                                      .force = this->force,
                                      .opaque = {}});
    if constexpr (requires { this->triton; })
      options.isPipelineFenced = this->triton >= 9;
    tt::FuncOp kernel = this->getOperation();
    if (options.schedule && isKernel(kernel))
      step(kernel, options);
  }
};

template struct SchedulePass<impl::ScalarizeUniformLoadsBase, nvidia::scalarizeUniformLoads>;
template struct SchedulePass<impl::DropSignsBase, nvidia::dropSigns>;
template struct SchedulePass<impl::MergeProgramsBase, nvidia::mergeSmallPrograms>;
template struct SchedulePass<impl::SplitLoopsBase, nvidia::splitMaskedLoops>;
template struct SchedulePass<impl::ChooseStagesBase, nvidia::chooseStages>;
template struct SchedulePass<impl::StartLongestFirstBase, nvidia::startLongestFirst>;
template struct SchedulePass<impl::DerivePipesBase, nvidia::derivePipes>;
template struct SchedulePass<impl::DeferSubnormalsBase, nvidia::deferSubnormals>;
template struct SchedulePass<impl::PinAccumulatorsBase, nvidia::pinAccumulators>;
template struct SchedulePass<impl::PrefetchIndicesBase, nvidia::prefetchIndices>;
template struct SchedulePass<impl::DequantizeBase, nvidia::dequantizeInMantissas>;
template struct SchedulePass<impl::CopyDuringDotsBase, nvidia::copyDuringDots>;
template struct SchedulePass<impl::SwizzleBuffersBase, nvidia::swizzleBuffers>;
template struct SchedulePass<impl::WidenByteIndicesBase, nvidia::widenByteIndices>;
template struct PassOf<impl::GuardMaskedDivisorsBase, nvidia::guardMaskedDivisors>;
template struct PassOf<impl::FormMinMaxBase, nvidia::formMinMax>;
template struct PassOf<impl::SelectFillersBase, nvidia::selectFillers>;
template struct PassOf<impl::PinLoopReductionsBase, nvidia::pinLoopReductions>;
template struct PassOf<impl::KeepElementsInOrderBase, nvidia::keepElementsInOrder>;
template struct PassOf<impl::UnpipelineBranchesBase, nvidia::unpipelineBranches>;
template struct PassOf<impl::TruncateBytesBase, nvidia::truncateBytes>;
template struct PassOf<impl::DropCopiesBase, nvidia::dropCopies>;
template struct PassOf<impl::SelectSharedAccessesBase, nvidia::selectAccesses>;
template struct PassOf<impl::SplitWorkersBase, nvidia::splitWorkers>;
template struct PassOf<impl::JoinWorkersBase, nvidia::joinWorkers>;

} // namespace tilewright
