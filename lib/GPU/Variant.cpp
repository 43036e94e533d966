#include "GPU/Variant.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Schedule/Pipelining.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/Instructions.h"
#include "Transforms/Utils.h"

using namespace mlir;

namespace tilewright::nvidia {

constexpr StringLiteral kAnswersAttr = "tw.answers";

/// Indices are nearly always small. Even sizes are not likely, but can double a matmul's speed.
static void guardAhead(tt::FuncOp kernel, const SpecializeOptions &options, GuardBuilder &guards,
                       LaunchFacts &facts) {
  if (!hasDot(kernel) && options.narrow)
    guardSmallIndices(kernel, options, guards);
  if (!hasDot(kernel) || !options.align)
    return;
  GuardBuilder::Term hasFactor = guardDivisibility(kernel, options, guards, facts);
  if (guards.hasGuards())
    guardSigns(kernel, hasFactor, guards, facts);
  guards.ask({}, [=, &facts](unsigned) { useLaunchFacts(kernel, options, facts); });
}

/// Whether the kernel is one straight run of accesses that are all alike, and as wide as can be.
/// Its layout then stays, and with that the order of those accesses.
static bool isPlainStream(tt::FuncOp kernel) {
  AxisInfo axes(kernel);
  SmallVector<MemoryAccess> accesses = memoryAccessesIn(kernel);
  auto isWidest = [&](const MemoryAccess &access) {
    if (!isa<tt::LoadOp, tt::StoreOp>(access.op))
      return false;
    Value pointers = access.op->getOperand(0);
    auto type = dyn_cast<RankedTensorType>(pointers.getType());
    return type && type.getRank() == 1 && type == accesses.front().op->getOperand(0).getType() &&
           axes.vectorWidth(access.op, 0) * pointeeBytes(pointers) >= kWidestAccessBytes;
  };
  return llvm::all_of(accesses, isWidest) &&
         llvm::none_of(kernel.getBody().getOps(),
                       [](Operation &op) { return op.getNumRegions() > 0; });
}

static GuardBuilder guardsOf(ModuleOp module, const SpecializeOptions &options,
                             LaunchFacts &facts) {
  GuardBuilder guards;
  auto kernels = llvm::filter_to_vector(module.getOps<tt::FuncOp>(), isKernel);
  if (kernels.size() != 1 || !mayBeVersioned(kernels.front()))
    return guards;
  tt::FuncOp kernel = kernels.front();
  if (options.ahead) {
    guardAhead(kernel, options, guards, facts);
    return guards;
  }
  if (options.align)
    guardDivisibility(kernel, options, guards, facts);
  if (options.masks && !hasDot(kernel))
    guardMasks(kernel, findOperations(kernel), options.tuning.savingOfMask, options, guards, facts);
  else if (options.masks && options.schedule)
    guardMasksOfOperands(kernel, options, guards, facts);
  // Beside a `dot`, signs matter only to the proofs of other rewrites.
  if (guards.hasGuards() || options.candidate || (options.narrow && !hasDot(kernel)))
    guardSigns(kernel, guards.constant(1), guards, facts);
  if (options.schedule)
    guardUniformLoads(kernel, options, guards);
  guards.ask({}, [=, &facts](unsigned) { useLaunchFacts(kernel, options, facts); });
  if (options.pipelining)
    guardPipelining(kernel, options, guards);
  // Last, because its rewrite replaces operations.
  if (options.narrow && !hasDot(kernel))
    guardSmallIndices(kernel, options, guards);
  bool mayMerge = false;
  if (options.schedule) {
    guardShortLoops(kernel, options, guards);
    guardStages(kernel, options, guards);
    if (mayMerge = guardMerging(kernel, options, guards); !mayMerge)
      guardWarps(kernel, options, guards);
  }
  // This is the slowest guard. By itself it would save no more than a barrier, and one after a loop
  // around `dot` costs nothing.
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  bool isOfUse =
      loops.empty() ? !isPlainStream(kernel) : mayMerge || llvm::any_of(loops, mayFollowWrite);
  if ((guards.hasGuards() && isOfUse) || options.candidate)
    guardAliases(kernel, guards, facts);
  return guards;
}

std::vector<Step> guardProgramOf(ModuleOp module, const SpecializeOptions &options) {
  LaunchFacts facts;
  return guardsOf(module, options, facts).program();
}

void specializeFor(uint64_t answers, ModuleOp module, const SpecializeOptions &options) {
  LaunchFacts facts;
  guardsOf(module, options, facts).apply(answers);
}

bool specializeForLikelyAnswers(ModuleOp module, const SpecializeOptions &options) {
  LaunchFacts facts;
  GuardBuilder guards = guardsOf(module, options, facts);
  if (!guards.hasGuards())
    return false;
  int answers = hasDot(module) ? 0 : kSmallOffsets;
  guards.apply(answers);
  module->setAttr(kAnswersAttr, Builder(module).getI32IntegerAttr(answers));
  return true;
}

} // namespace tilewright::nvidia
