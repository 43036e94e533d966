// A version of the kernel for when its sizes let the operands of a `dot` be copied ahead.

#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Specialize/Alignment.h"
#include "GPU/Specialize/Narrow.h"
#include "GPU/Specialize/SpecializeIndices.h"
#include "GPU/Specialize/Versions.h"
#include "GPU/Target/Instructions.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace tilewright::nvidia {

/// What the version assumes. More would fit fewer sizes, and less would need more instructions.
constexpr int64_t kAssumedBytes = 8;

/// The loads in loops that feed a `dot`, and are too narrow to be copied ahead.
static SmallVector<Operation *> narrowOperandLoads(Operation *kernel, const ThreadCost &cost,
                                                   const AxisInfo &axes) {
  SmallVector<Value> operands;
  kernel->walk([&](tt::DotOp dot) { operands.append({dot.getA(), dot.getB()}); });
  DenseSet<Value> sources = backwardSliceOf(operands);
  SmallVector<Operation *> loads;
  kernel->walk([&](tt::LoadOp load) {
    if (sources.contains(load) && isa<RankedTensorType>(load.getPtr().getType()) &&
        load->getParentOfType<scf::ForOp>() && !cost.canBeCopied(load, axes))
      loads.push_back(load);
  });
  return loads;
}

/// `s`, if `dividend` is `s + tl.arange(0, n)`; or null.
static Value startOf(Value dividend) {
  auto sum = dividend.getDefiningOp<arith::AddIOp>();
  for (unsigned side = 0; sum && side < 2; ++side) {
    Value lanes = sum->getOperand(side), start = scalarBehind(sum->getOperand(1 - side));
    if (auto extension = lanes.getDefiningOp<arith::ExtSIOp>())
      lanes = extension.getIn();
    if (auto range = lanes.getDefiningOp<tt::MakeRangeOp>(); range && range.getStart() == 0)
      return start && start.getType().getIntOrFloatBitWidth() >= 32 ? start : nullptr;
  }
  return nullptr;
}

/// The first operation of `block` that holds one of `accesses`.
static Operation *firstToHold(Block *block, ArrayRef<Operation *> accesses) {
  Operation *first = block->getTerminator();
  for (Operation *access : accesses)
    if (Operation *holder = block->findAncestorOpInBlock(*access))
      first = holder->isBeforeInBlock(first) ? holder : first;
  return first;
}

void addAlignedVersion(Operation *kernel, const SpecializeOptions &options) {
  AxisInfo declared(kernel);
  ThreadCost cost = options.costOf(declared);
  SmallVector<Operation *> loads = narrowOperandLoads(kernel, cost, declared);
  if (loads.empty())
    return;
  int64_t divisor = kAssumedBytes / pointeeBytes(loads.front()->getOperand(0));
  auto sizes = unalignedArguments(kernel, declared, divisor);
  Assumptions told = multiplesOf(divisor, sizes), known = told;
  AxisInfo best(kernel, told);
  llvm::erase_if(loads, [&](Operation *load) { return !cost.canBeCopied(load, best); });
  Block *block = loads.empty() ? nullptr : blockToVersion(loads);
  if (!block)
    return;
  SmallVector<Operation *> widened;
  kernel->walk([&](Operation *op) {
    if (tt::isAccess(op) && cost.savingOf(op, best) > 0)
      widened.push_back(op);
  });
  Operation *first = firstToHold(block, widened);

  // Tell and test no more than the loads need, so that the test passes as often as it can.
  for (Value size : sizes) {
    told.divisors.erase(size);
    AxisInfo without(kernel, told);
    if (!llvm::all_of(loads, [&](Operation *load) { return cost.canBeCopied(load, without); }))
      told.divisors[size] = divisor;
  }
  DominanceInfo dominance;
  for (Operation *division : doubtfulDivisions(kernel, best))
    if (Value start = startOf(division->getOperand(0));
        start && dominance.properlyDominates(start, first))
      known.naturalDivisions.insert(division);
  auto isSafe = [&](Withheld withheld = nullptr) {
    return llvm::equal(safeToTell(kernel, told, known, options, withheld).divisors, told.divisors);
  };
  if (!isSafe([](Operation *at, StringRef reason) {
        emitRemark(at->getLoc(), "added no version for aligned sizes: ")
            << reason << verdict(false);
      }))
    return;
  for (Value size : sizes)
    if (!told.divisors.contains(size) && known.divisors.erase(size) && !isSafe())
      known.divisors[size] = divisor;

  AxisInfo chosen(kernel, told);
  double saving = 0;
  for (Operation *access : widened)
    saving += cost.savingOf(access, chosen);
  emitRemark(loads.front()->getLoc())
      << "added a version for when " << divisor << " divides " << known.divisors.size()
      << " of the arguments" << CostChange{cost.totalOf(kernel) + saving, cost.totalOf(kernel)}
      << verdict(true);

  Emitter builder(loads.front()->getLoc(), first);
  Value isAligned = builder.boolean(true);
  for (Operation *division : known.naturalDivisions)
    isAligned = builder.both(isAligned, builder.compare(arith::CmpIPredicate::ult,
                                                        startOf(division->getOperand(0)), 1 << 30));
  for (Value argument : known.divisors.keys()) {
    Value rest = builder.both(argument, builder.integer(argument.getType(), divisor - 1));
    isAligned = builder.both(builder.compare(arith::CmpIPredicate::eq, rest, 0), isAligned);
  }
  Block *fast = addVersion(first, isAligned, [&](OpBuilder &inside, IRMapping &copies) {
    // The same value, spelled so that Triton sees its factor.
    builder.setInsertionPointToEnd(inside.getBlock());
    for (Value argument : told.divisors.keys()) {
      Value shift = builder.integer(argument.getType(), llvm::Log2_64(divisor));
      Value quotient = arith::ShRSIOp::create(builder, argument, shift);
      copies.map(argument, builder.mul(quotient, divisor));
    }
  });
  eraseUnusedOperations(*fast);
  kernel->setAttr(kWidenedAttr, builder.getUnitAttr());
}

} // namespace tilewright::nvidia
