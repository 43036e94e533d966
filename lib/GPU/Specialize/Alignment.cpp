#include "GPU/Specialize/Alignment.h"

#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright::nvidia {

SmallVector<BlockArgument> unalignedArguments(Operation *kernel, const AxisInfo &axes,
                                              int64_t divisor) {
  return llvm::filter_to_vector(kernel->getRegion(0).getArguments(), [&](Value argument) {
    return isIndexWidth(argument.getType()) && axes.of(argument).axes[0].divisibility < divisor;
  });
}

Assumptions multiplesOf(int64_t divisor, ArrayRef<BlockArgument> arguments, Value except) {
  Assumptions assumed;
  for (Value argument : arguments)
    if (argument != except)
      assumed.divisors[argument] = divisor;
  return assumed;
}

static bool shareALoop(Operation *a, Operation *b) {
  for (Operation *around = a->getParentOp(); around; around = around->getParentOp())
    if (isa<LoopLikeOpInterface>(around) && around->isAncestor(b))
      return true;
  return false;
}

namespace {

/// Takes back facts, a step at a time, until none of them does harm.
class Retreat {
public:
  Retreat(Operation *kernel, Assumptions &told, const Assumptions &known,
          const SpecializeOptions &options, Withheld withheld)
      : kernel(kernel), told(told), known(known), options(options), withheld(withheld),
        stock(kernel), proven(prove(kernel, known)), accesses(memoryAccessesIn(kernel)) {}

  /// Returns whether it took anything back.
  bool step() {
    if (told.divisors.empty() && told.trueComparisons.empty())
      return false;
    AxisInfo claimed(kernel, told);
    return fromWidths(claimed) || fromValues(claimed) || fromRaces(claimed);
  }

private:
  bool fromWidths(const AxisInfo &claimed);
  bool fromValues(const AxisInfo &claimed);
  bool fromRaces(const AxisInfo &claimed);
  bool weaken(Operation *at, StringRef reason, function_ref<bool(Value)> isToBlame);
  bool weakenSourcesOf(Operation *access, StringRef reason);

  bool widens(Operation *access, const AxisInfo &claimed) const {
    ThreadCost cost = options.costOf(stock);
    return tt::isAccess(access) && cost.widthOf(access, claimed) != cost.widthOf(access, stock);
  }

  Operation *kernel;
  Assumptions &told;
  const Assumptions &known;
  const SpecializeOptions &options;
  Withheld withheld;
  AxisInfo stock, proven;
  SmallVector<MemoryAccess> accesses;
  DenseSet<Operation *> reported;
};

} // namespace

/// Halves the largest factor that is to blame. If there is none, the masks that are to blame stay.
bool Retreat::weaken(Operation *at, StringRef reason, function_ref<bool(Value)> isToBlame) {
  Value largest;
  for (auto [argument, divisor] : told.divisors)
    if (isToBlame(argument) && (!largest || divisor > told.divisors.lookup(largest)))
      largest = argument;
  if (!largest && !told.trueComparisons.remove_if(isToBlame))
    return false;
  if (largest && (told.divisors[largest] /= 2) == 1)
    told.divisors.erase(largest);
  if (withheld && reported.insert(at).second)
    withheld(at, reason);
  return true;
}

bool Retreat::weakenSourcesOf(Operation *access, StringRef reason) {
  DenseSet<Value> sources = backwardSliceOf({access->getOperand(0), tt::maskOf(access)});
  return weaken(access, reason, [&](Value fact) { return sources.contains(fact); });
}

bool Retreat::fromWidths(const AxisInfo &claimed) {
  constexpr StringLiteral kReason = "Triton might make this access wider than we can prove right";
  return llvm::any_of(accesses, [&](const MemoryAccess &access) {
    if (!isWidthOverclaimed(access.op, claimed, proven))
      return false;
    // A load with fewer lanes than there are threads takes on the layout of its neighbours.
    bool isSmall = cast<TensorType>(access.op->getOperand(0).getType()).getNumElements() <
                   int64_t{32} * options.warps;
    return weakenSourcesOf(access.op, kReason) || weaken(access.op, kReason, [&](Value fact) {
             return widens(access.op, claimed) || (isSmall && told.divisors.contains(fact));
           });
  });
}

/// A factor changes layouts all over the kernel, and with them what a thread computes only once.
bool Retreat::fromValues(const AxisInfo &claimed) {
  auto isFactor = [&](Value fact) { return told.divisors.contains(fact); };
  constexpr StringLiteral kRounding = "wider accesses might change the rounding of a multiply-add";
  WalkResult result = kernel->walk([&](Operation *op) {
    bool isWeakened = contractsByLayout(op) && weaken(op, kRounding, isFactor);
    if (!isWeakened && isConstancyOverclaimed(op, claimed, proven))
      isWeakened = weaken(op, "Triton might take lanes of this value for equal", [&](Value fact) {
        return isFactor(fact) || claimed.of(op->getResult(0)) != stock.of(op->getResult(0));
      });
    return isWeakened ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (result.wasInterrupted() || told.divisors.empty())
    return result.wasInterrupted();
  Operation *sum = sumThatConversionsMayPart(kernel, stock, claimed);
  return sum && weaken(sum, kRounding, isFactor);
}

/// Barriers can keep other accesses in order, but Triton may start a wide load early.
bool Retreat::fromRaces(const AxisInfo &claimed) {
  constexpr StringLiteral kReason = "wider accesses would let threads race on a buffer";
  for (const MemoryAccess &read : accesses) {
    for (const MemoryAccess &write : accesses) {
      if (read.writes || !read.conflictsWith(write, known.areArgumentsDisjoint))
        continue;
      bool isEarlier = &write < &read && !insideMutuallyExclusiveRegions(read.op, write.op);
      // An update in place writes what it has loaded, and so comes after it in any thread.
      bool isUpdate = tt::isAccess(write.op) && write.op->getOperand(0) == read.op->getOperand(0);
      bool follows = isEarlier || (shareALoop(read.op, write.op) && !isUpdate);
      for (Operation *op : {read.op, write.op})
        if (follows && widens(op, claimed) &&
            (weakenSourcesOf(op, kReason) || weaken(op, kReason, [](Value) { return true; })))
          return true;
    }
  }
  return false;
}

Assumptions safeToTell(Operation *kernel, Assumptions wanted, const Assumptions &known,
                       const SpecializeOptions &options, Withheld withheld) {
  for (Retreat retreat(kernel, wanted, known, options, withheld); retreat.step();)
    ;
  return wanted;
}

} // namespace tilewright::nvidia
