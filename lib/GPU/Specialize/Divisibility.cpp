#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Specialize/Alignment.h"
#include "GPU/Specialize/Guards.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = GuardBuilder::Term;

/// Those of `arguments` without which, by `rules`, some of `accesses` would be narrower.
static SmallVector<BlockArgument> decisiveArguments(Operation *kernel, const ThreadCost &cost,
                                                    ArrayRef<BlockArgument> arguments,
                                                    ArrayRef<Operation *> accesses,
                                                    AxisInfo::Rules rules) {
  SmallVector<Value> addresses;
  for (Operation *access : accesses)
    addresses.append({access->getOperand(0), tt::maskOf(access)});
  DenseSet<Value> sources = backwardSliceOf(addresses);
  // With the least divisor, no factor of a product can make up for another.
  auto allBut = [&](Value except) {
    Assumptions assumed = multiplesOf(2, arguments, except);
    kernel->walk([&](Operation *op) {
      if (isDivision(op))
        assumed.naturalDivisions.insert(op);
    });
    return AxisInfo(kernel, assumed, rules);
  };
  AxisInfo with = allBut(nullptr);
  return llvm::filter_to_vector(arguments, [&](Value argument) {
    if (!sources.contains(argument))
      return false;
    AxisInfo without = allBut(argument);
    return llvm::any_of(accesses, [&](Operation *access) {
      return cost.widthOf(access, without) < cost.widthOf(access, with);
    });
  });
}

Term guardDivisibility(Operation *kernel, const SpecializeOptions &options, GuardBuilder &guards,
                       LaunchFacts &facts) {
  Term hasFactor = guards.constant(0);
  AxisInfo declared(kernel);
  auto arguments = unalignedArguments(kernel, declared, kLargestFactor);
  llvm::erase_if(arguments, [&](BlockArgument argument) { return options.isOpaque(argument); });
  if (arguments.empty())
    return hasFactor;
  AxisInfo best(kernel, multiplesOf(kLargestFactor, arguments));
  ThreadCost cost = options.costOf(declared);
  SmallVector<Operation *> widened;
  double saving = 0;
  int64_t widest = 1;
  kernel->walk([&](Operation *op) {
    if (!isa<tt::LoadOp, tt::StoreOp>(op) || cost.savingOf(op, best) <= 0)
      return;
    widened.push_back(op);
    saving += cost.savingOf(op, best);
    widest = std::max(widest, cost.widthOf(op, best));
  });
  if (widened.empty())
    return hasFactor;
  Location location = widened.front()->getLoc();
  if (!options.force && !hasDot(kernel))
    for (Operation *op : widened)
      if (int64_t paid = cost.paidWidthOf(op, best); paid < cost.widthOf(op, best))
        widest = std::min(widest, paid);
  if (widest == 1) {
    emitRemark(location, "alignment: wider loads would spread a reduction over more threads")
        << verdict(false);
    return hasFactor;
  }
  double total = cost.totalOf(kernel) + saving;
  // Neighbours in a vector also share their masks and quotients.
  saving += cost.totalOf(kernel) - options.costOf(best).totalOf(kernel);
  // Around a `dot`, all that counts is that its operands can be copied ahead in few instructions.
  bool pays = !hasDot(kernel) ? saving >= options.tuning.savingOfWidth * total
                              : llvm::any_of(widened, [](Operation *op) {
                                  return isa<tt::LoadOp>(op) && op->getParentOfType<scf::ForOp>();
                                });
  if (!pays && !options.force) {
    emitRemark(location, "alignment: wider accesses would save too little")
        << CostChange{total, total - saving} << verdict(false);
    return hasFactor;
  }

  auto wanted = decisiveArguments(kernel, cost, arguments, widened, AxisInfo::Rules::Claimed);
  llvm::SetVector<BlockArgument> asked(llvm::from_range, wanted);
  // Behind a hint, Triton needs no factor of a size, but the proof does.
  AxisInfo proven = prove(kernel, multiplesOf(kLargestFactor, wanted));
  if (llvm::any_of(widened, [&](Operation *op) { return isWidthOverclaimed(op, best, proven); }))
    asked.insert_range(
        decisiveArguments(kernel, cost, arguments, widened, AxisInfo::Rules::Proven));
  for (BlockArgument argument : asked) {
    facts.gains[argument] = {location, CostChange{total, total - saving}};
    Term twos = guards.both(guards.constant(llvm::Log2_64(widest)),
                            guards.make(Step::Twos, guards.boundsOf(argument)));
    hasFactor = guards.make(Step::Maximum, hasFactor, guards.less(guards.constant(0), twos));
    bool isWanted = llvm::is_contained(wanted, argument);
    guards.learn(twos, [=, &facts](unsigned answer) {
      if (answer > 0)
        facts.known.divisors[argument] = int64_t{1} << answer;
      if (answer > 0 && isWanted)
        facts.wanted.divisors[argument] = int64_t{1} << answer;
    });
  }
  return hasFactor;
}

} // namespace tilewright::nvidia
