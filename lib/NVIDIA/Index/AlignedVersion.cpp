// A version of the kernel for when its sizes let the operands of a `dot` be copied ahead.

#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "NVIDIA/Index/Alignment.h"
#include "NVIDIA/Index/Ranges.h"
#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Values.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

/// The least that an asynchronous copy moves.
constexpr int64_t kLeastCopyBytes = 4;
/// What the version assumes. More would fit fewer sizes, and less would need more instructions.
constexpr int64_t kAssumedBytes = 8;

static bool canBeCopied(Operation *load, const ThreadCost &cost, const AxisInfo &facts) {
  return cost.widthOf(load, facts) * pointeeBytes(load->getOperand(0)) >= kLeastCopyBytes;
}

/// The loads in loops that feed a `dot`, and are too narrow to be copied ahead.
static SmallVector<Operation *> narrowOperandLoads(Operation *kernel, const ThreadCost &cost,
                                                   const AxisInfo &axes) {
  SmallVector<Value> operands;
  kernel->walk([&](tt::DotOp dot) { operands.append({dot.getA(), dot.getB()}); });
  DenseSet<Value> sources = sourcesOf(operands);
  SmallVector<Operation *> loads;
  kernel->walk([&](tt::LoadOp load) {
    if (sources.contains(load) && isa<RankedTensorType>(load.getPtr().getType()) &&
        load->getParentOfType<scf::ForOp>() && !canBeCopied(load, cost, axes))
      loads.push_back(load);
  });
  return loads;
}

/// `divisor` for each argument of which Triton may safely be told so.
static DenseMap<Value, int64_t> safeAssumptions(Operation *kernel, const AxisInfo &declared,
                                                int64_t divisor) {
  DenseMap<Value, int64_t> assumed;
  for (Value argument : unalignedArguments(kernel, declared, divisor))
    assumed[argument] = divisor;
  Ranges ranges;
  for (Operation *division : signedDivisionsOfRuns(kernel, AxisInfo(kernel, assumed)))
    if (ranges.of(division->getOperand(0)).smin().isNegative())
      for (Value source : sourcesOf(division->getResult(0)))
        assumed.erase(source);
  return assumed;
}

bool addAlignedVersion(Operation *kernel, const IndexOptions &options) {
  AxisInfo declared(kernel);
  ThreadCost cost(declared, options.warps);
  SmallVector<Operation *> loads = narrowOperandLoads(kernel, cost, declared);
  if (loads.empty())
    return false;
  int64_t divisor = kAssumedBytes / pointeeBytes(loads.front()->getOperand(0));
  DenseMap<Value, int64_t> assumed = safeAssumptions(kernel, declared, divisor);
  AxisInfo best(kernel, assumed);
  llvm::erase_if(loads, [&](Operation *load) { return !canBeCopied(load, cost, best); });
  Block *block = loads.empty() ? nullptr : blockToVersion(loads);
  if (!block || accessThatMightRace(kernel, cost, declared, best))
    return false;

  SmallVector<Operation *> widened;
  kernel->walk([&](Operation *op) {
    if (tt::isAccess(op) && cost.savingOf(op, best) > 0)
      widened.push_back(op);
  });
  // Test no more than the loads need, so that the test passes as often as it can.
  DenseSet<Value> behindHints = sourcesOfHints(widened, best);
  SmallVector<Value> tested;
  for (Value argument : unalignedArguments(kernel, declared, divisor)) {
    if (!behindHints.contains(argument) && assumed.erase(argument)) {
      AxisInfo without(kernel, assumed);
      if (!llvm::all_of(loads, [&](Operation *load) { return canBeCopied(load, cost, without); }))
        assumed[argument] = divisor;
    }
    if (behindHints.contains(argument) || assumed.contains(argument))
      tested.push_back(argument);
  }
  AxisInfo chosen(kernel, assumed);
  double saving = 0;
  for (Operation *access : widened)
    saving += cost.savingOf(access, chosen);
  emitRemark(loads.front()->getLoc())
      << "added a version for when " << divisor << " divides " << tested.size()
      << " of the arguments" << costText(cost.totalOf(kernel) + saving, saving);

  Operation *first = &block->front();
  Emitter builder(loads.front()->getLoc(), first);
  Value isAligned = builder.boolean(true);
  for (Value argument : tested) {
    Value rest = builder.both(argument, builder.integer(argument.getType(), divisor - 1));
    isAligned = builder.both(builder.compare(arith::CmpIPredicate::eq, rest, 0), isAligned);
  }
  Block *fast = addVersion(first, isAligned, [&](OpBuilder &inside, IRMapping &copies) {
    // The same value, spelled so that Triton sees its factor.
    builder.setInsertionPointToEnd(inside.getBlock());
    for (Value argument : tested) {
      if (!assumed.contains(argument))
        continue;
      Value shift = builder.integer(argument.getType(), llvm::Log2_64(divisor));
      Value quotient = arith::ShRSIOp::create(builder, argument, shift);
      copies.map(argument, builder.mul(quotient, divisor));
    }
  });
  eraseUnusedOperations(*fast);
  return true;
}

} // namespace tilewright::nvidia
