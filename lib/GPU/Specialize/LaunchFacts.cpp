// The guards that serve proofs, and the rewrite that uses what all guards have shown.

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Specialize/Alignment.h"
#include "GPU/Specialize/Guards.h"

using namespace mlir;

namespace tilewright::nvidia {

using Term = GuardBuilder::Term;

void guardSigns(Operation *kernel, Term isWanted, GuardBuilder &guards, LaunchFacts &facts) {
  auto sizes = unalignedArguments(kernel, AxisInfo(kernel), kLargestFactor);
  SmallVector<Operation *> divisions;
  Term all = isWanted;
  for (Operation *op : doubtfulDivisions(kernel, AxisInfo(kernel, multiplesOf(2, sizes)))) {
    if (Term isNatural = guards.isNatural(op)) {
      divisions.push_back(op);
      all = guards.both(all, isNatural);
    }
  }
  if (!divisions.empty())
    guards.learn(all, [divisions, &facts](unsigned answer) {
      if (answer)
        facts.known.naturalDivisions.insert_range(divisions);
    });
}

void guardAliases(Operation *kernel, GuardBuilder &guards, LaunchFacts &facts) {
  llvm::MapVector<BlockArgument, bool> isWritten;
  for (const MemoryAccess &access : memoryAccessesIn(kernel))
    for (BlockArgument buffer : access.buffers.arguments)
      isWritten[buffer] |= access.writes;
  if (isWritten.size() < 2)
    return;
  Term all = guards.constant(1);
  for (auto [number, first] : llvm::enumerate(isWritten))
    for (auto second : llvm::drop_begin(isWritten, number + 1))
      if (first.second || second.second)
        all = guards.both(
            all, guards.apart(guards.storageOf(first.first), guards.storageOf(second.first)));
  guards.learn(all, [&facts](unsigned answer) { facts.known.areArgumentsDisjoint = answer; });
}

static std::string nameOf(BlockArgument argument) {
  auto named = dyn_cast<NameLoc>(argument.getLoc());
  return named ? '`' + named.getName().str() + '`'
               : "argument " + std::to_string(argument.getArgNumber());
}

/// Other users of a comparison keep it: a select that folded would let LLVM contract across it.
static void dropFromMasks(Operation *kernel, const llvm::SetVector<Value> &comparisons) {
  DenseMap<Value, Value> rebuilt;
  std::function<Value(Value)> without = [&](Value mask) -> Value {
    if (Value known = rebuilt.lookup(mask))
      return known;
    Operation *op = mask.getDefiningOp();
    if (comparisons.contains(mask))
      return rebuilt[mask] = Emitter(op).integer(mask.getType(), 1);
    if (!isConjunction(op))
      return mask;
    auto operands = llvm::map_to_vector(op->getOperands(), without);
    if (!llvm::equal(operands, op->getOperands())) {
      op = OpBuilder(op).clone(*op);
      op->setOperands(operands);
    }
    return rebuilt[mask] = op->getResult(0);
  };
  kernel->walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op).Case<tt::LoadOp, tt::StoreOp, tt::AtomicRMWOp>(
        [&](auto access) {
          if (access.getMask())
            access.getMaskMutable().assign(without(access.getMask()));
        });
  });
}

void makeUnsigned(Operation *division) {
  Emitter builder(division);
  StringRef name = isa<arith::DivSIOp>(division) ? arith::DivUIOp::getOperationName()
                                                 : arith::RemUIOp::getOperationName();
  Operation *replacement = builder.OpBuilder::create(
      division->getLoc(), builder.getStringAttr(name), division->getOperands(),
      division->getResultTypes(), llvm::to_vector(division->getDiscardableAttrs()));
  division->replaceAllUsesWith(replacement);
  division->erase();
}

void useLaunchFacts(Operation *kernel, const SpecializeOptions &options, const LaunchFacts &facts) {
  Assumptions told =
      safeToTell(kernel, facts.wanted, facts.known, options, [](Operation *at, StringRef reason) {
        emitRemark(at->getLoc(), "some facts are withheld: ") << reason;
      });
  for (auto [size, divisor] : told.divisors) {
    auto argument = cast<BlockArgument>(size);
    cast<tt::FuncOp>(kernel).setArgAttr(argument.getArgNumber(), "tt.divisibility",
                                        Builder(kernel).getI32IntegerAttr(divisor));
    auto [location, costs] = facts.gains.lookup(size);
    emitRemark(location, "alignment: for launches in which ")
        << divisor << " divides " << nameOf(argument) << costs << verdict(true);
  }
  for (Value test : told.trueComparisons)
    emitRemark(test.getLoc(), "masks: for launches in which this holds in every lane")
        << facts.gains.lookup(test).second << verdict(true);
  dropFromMasks(kernel, told.trueComparisons);

  if (!facts.known.naturalDivisions.empty() && !holdsFoldableSelect(kernel)) {
    emitRemark(facts.known.naturalDivisions.front()->getLoc(),
               "signs: for launches in which no dividend is negative")
        << verdict(true);
    llvm::for_each(facts.known.naturalDivisions, makeUnsigned);
  }
  if (!told.divisors.empty())
    kernel->setAttr(kWidenedAttr, UnitAttr::get(kernel->getContext()));
  if (facts.known.areArgumentsDisjoint)
    kernel->setAttr(kDisjointAttr, UnitAttr::get(kernel->getContext()));
}

} // namespace tilewright::nvidia
