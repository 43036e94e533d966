#include "NVIDIA/Index/Alignment.h"

#include "Dialect/TT/Ops.h"
#include "NVIDIA/Index/Versions.h"
#include "NVIDIA/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool hasRuns(Value value, const AxisInfo &axes) {
  return llvm::any_of(axes.of(value).axes, [](AxisFacts along) { return along.contiguity > 1; });
}

SmallVector<BlockArgument> unalignedArguments(Operation *kernel, const AxisInfo &axes,
                                              int64_t divisor) {
  return llvm::filter_to_vector(kernel->getRegion(0).getArguments(), [&](Value argument) {
    return (argument.getType().isInteger(32) || argument.getType().isInteger(64)) &&
           axes.of(argument).axes[0].divisibility < divisor;
  });
}

AxisInfo assuming(Operation *kernel, ArrayRef<BlockArgument> arguments, int64_t divisor,
                  Value except) {
  DenseMap<Value, int64_t> assumed;
  for (Value argument : arguments)
    if (argument != except)
      assumed[argument] = divisor;
  return AxisInfo(kernel, assumed);
}

DenseSet<Value> sourcesOfHints(ArrayRef<Operation *> widened, const AxisInfo &better) {
  auto pointers = llvm::map_to_vector(widened, [](Operation *op) { return op->getOperand(0); });
  SmallVector<Value> hinted;
  for (Value source : sourcesOf(pointers, [&](Value value) { return hasRuns(value, better); }))
    if (Operation *op = source.getDefiningOp(); op && op->hasAttr("tt.contiguity"))
      llvm::append_range(hinted, op->getOperands().take_back());
  return sourcesOf(hinted);
}

SmallVector<Operation *> signedDivisionsOfRuns(Operation *kernel, const AxisInfo &better) {
  SmallVector<Operation *> divisions;
  kernel->walk([&](Operation *op) {
    if (isa<arith::DivSIOp, arith::RemSIOp>(op) && !op->hasAttr("tt.contiguity") &&
        hasRuns(op->getOperand(0), better))
      divisions.push_back(op);
  });
  return divisions;
}

static bool shareALoop(Operation *a, Operation *b) {
  for (Operation *around = a->getParentOp(); around; around = around->getParentOp())
    if (isa<LoopLikeOpInterface>(around) && around->isAncestor(b))
      return true;
  return false;
}

Operation *accessThatMightRace(Operation *kernel, const ThreadCost &cost, const AxisInfo &now,
                               const AxisInfo &better) {
  auto conflict = [&](Operation *first, Operation *second) {
    auto widths = [&](const AxisInfo &facts) {
      return std::pair(cost.widthOf(first, facts), cost.widthOf(second, facts));
    };
    auto [before, after] = std::pair(widths(now), widths(better));
    if (before == after || !isa<TensorType>(first->getOperand(0).getType()) ||
        !isa<TensorType>(second->getOperand(0).getType()))
      return false;
    bool loadsFirst = isa<tt::LoadOp>(first), loadsSecond = isa<tt::LoadOp>(second);
    if (!loadsFirst && !loadsSecond)
      return before.first == before.second && after.first != after.second;
    // An update in place writes what it has loaded, and so comes after it in any thread.
    bool isUpdate = first->getOperand(0) == second->getOperand(0);
    return loadsFirst ? !loadsSecond && !isUpdate && shareALoop(first, second) : true;
  };
  DenseMap<Value, SmallVector<Operation *>> accesses;
  Operation *found = nullptr;
  kernel->walk([&](Operation *op) {
    if (!tt::isAccess(op))
      return;
    SmallVector<Operation *> &earlier = accesses[bufferOf(op->getOperand(0))];
    if (!found && llvm::any_of(earlier, [&](Operation *first) { return conflict(first, op); }))
      found = op;
    earlier.push_back(op);
  });
  return found;
}

} // namespace tilewright::nvidia
