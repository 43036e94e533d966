#include "Dialect/TT/Ops.h"
#include "NVIDIA/Index/Alignment.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Launch/Topics.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = Survey::Term;

/// The share of the estimated time that wider accesses must save, if every size turns out even.
constexpr double kLeastSavingOfWidth = 0.08;

static std::string nameOf(BlockArgument argument) {
  auto named = dyn_cast<NameLoc>(argument.getLoc());
  return named ? '`' + named.getName().str() + '`'
               : "argument " + std::to_string(argument.getArgNumber());
}

/// Those of `arguments` without which some of `accesses` would be narrower.
static SmallVector<BlockArgument> decisiveArguments(Operation *kernel, const ThreadCost &cost,
                                                    ArrayRef<BlockArgument> arguments,
                                                    ArrayRef<Operation *> accesses) {
  SmallVector<Value> addresses;
  for (Operation *access : accesses)
    addresses.append({access->getOperand(0), tt::maskOf(access)});
  DenseSet<Value> sources = sourcesOf(addresses);
  // With the least divisor, no factor of a product can make up for another.
  AxisInfo with = assuming(kernel, arguments, 2);
  return llvm::filter_to_vector(arguments, [&](Value argument) {
    if (!sources.contains(argument))
      return false;
    AxisInfo without = assuming(kernel, arguments, 2, argument);
    return llvm::any_of(accesses, [&](Operation *access) {
      return cost.widthOf(access, without) < cost.widthOf(access, with);
    });
  });
}

void askAboutAlignment(Operation *kernel, const IndexOptions &options, Survey &survey) {
  AxisInfo declared(kernel);
  auto arguments = unalignedArguments(kernel, declared, kLargestFactor);
  llvm::erase_if(arguments, [&](BlockArgument argument) { return options.isOpaque(argument); });
  if (arguments.empty())
    return;
  AxisInfo best = assuming(kernel, arguments, kLargestFactor);
  ThreadCost cost(declared, options.warps);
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
    return;
  Location location = widened.front()->getLoc();
  double total = cost.totalOf(kernel) + saving;
  // Neighbours in a vector also share their masks and quotients.
  saving += cost.totalOf(kernel) - ThreadCost(best, options.warps).totalOf(kernel);
  // Around a `dot`, all that counts is that its operands can be copied ahead in few instructions.
  bool pays = !hasDot(kernel) ? saving >= kLeastSavingOfWidth * total
                              : llvm::any_of(widened, [](Operation *op) {
                                  return isa<tt::LoadOp>(op) && op->getParentOfType<scf::ForOp>();
                                });
  if (!pays && !options.force) {
    emitRemark(location, "alignment: wider accesses would save too little")
        << costText(total, saving);
    return;
  }
  if (Operation *access = accessThatMightRace(kernel, cost, declared, best)) {
    emitRemark(access->getLoc(), "alignment: wider accesses would let threads race on a buffer");
    return;
  }

  auto twosOf = [&](Value argument) { return survey.make(Step::Twos, survey.boundsOf(argument)); };
  Term limit = survey.constant(llvm::Log2_64(widest));
  DenseSet<Value> behindHints = sourcesOfHints(widened, best);
  for (Value argument : unalignedArguments(kernel, declared, kLargestFactor))
    if (behindHints.contains(argument))
      limit = survey.both(limit, twosOf(argument));
  SmallVector<Operation *> divisions = signedDivisionsOfRuns(kernel, best);

  for (BlockArgument argument : decisiveArguments(kernel, cost, arguments, widened)) {
    Term twos = survey.both(limit, twosOf(argument));
    for (Operation *division : divisions)
      if (sourcesOf(division->getResult(0)).contains(argument)) {
        Term isNatural = survey.less(survey.constant(-1), survey.boundsOf(division->getOperand(0)));
        twos = survey.make(Step::Multiply, twos, isNatural);
      }
    survey.ask(twos, [=](unsigned answer) {
      if (answer == 0) {
        emitRemark(location, "alignment: ")
            << nameOf(argument) << " has no even factor that is safe to use in this launch";
        return false;
      }
      auto function = cast<tt::FuncOp>(kernel);
      function.setArgAttr(argument.getArgNumber(), "tt.divisibility",
                          Builder(kernel).getI32IntegerAttr(1 << answer));
      emitRemark(location, "alignment: for launches in which ")
          << (1 << answer) << " divides " << nameOf(argument) << costText(total, saving);
      return true;
    });
  }
}

} // namespace tilewright::nvidia
