#include "GPU/Tune/Candidates.h"

#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "GPU/Analysis/Contraction.h"
#include "GPU/Analysis/MemoryAccess.h"
#include "GPU/Analysis/Overclaims.h"
#include "GPU/Schedule/Footprint.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Tune/Probe.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool addsFloatsInAnyOrder(Operation *op) {
  if (auto atomic = dyn_cast<tt::AtomicRMWOp>(op))
    return atomic.getAtomicRmwOp() == tt::RMWOp::FADD;
  if (isa<tt::DotOp, tt::DotScaledOp>(op))
    return isa<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  return isa<tt::ReduceOp, tt::ScanOp>(op) &&
         containsOperation(op, llvm::IsaPred<arith::AddFOp, arith::MulFOp, math::FmaOp>);
}

LogicalResult checkCandidate(tt::FuncOp kernel) {
  AxisInfo claimed(kernel), proven = prove(kernel, {});
  bool isExact = !containsOperation(kernel, addsFloatsInAnyOrder);
  SmallVector<MemoryAccess> accesses = memoryAccessesIn(kernel);
  auto objectionTo = [&](Operation *op) -> StringRef {
    if (isWidthOverclaimed(op, claimed, proven))
      return "Triton might make this access wider than we can prove right";
    if (isConstancyOverclaimed(op, claimed, proven))
      return "Triton might take lanes of this value for equal";
    if (isExact && contractsByLayout(op))
      return "another layout might change the rounding of this multiply-add";
    if (readsSpecialRegister(op))
      return "this result depends on the layout";
    // Barriers keep accesses in order, but not the copies that start iterations ahead.
    auto loop = dyn_cast<scf::ForOp>(op);
    bool isPipelined = loop && (hasDot(loop) || loop->hasAttr("tt.num_stages"));
    for (const MemoryAccess &read : accesses)
      for (const MemoryAccess &write : accesses)
        if (isPipelined && !read.writes && op->isAncestor(read.op) && mayFollowWrite(loop) &&
            read.conflictsWith(write, kernel->hasAttr(kDisjointAttr)))
          return "this loop may load what the kernel has written";
    return "";
  };
  for (Operation *op : findOperations(kernel))
    if (StringRef objection = objectionTo(op); !objection.empty())
      return emitError(op->getLoc(), objection);
  kernel->setAttr(kWidenedAttr, UnitAttr::get(kernel.getContext()));
  return success();
}

static StringRef obstacleToTuning(tt::FuncOp kernel, ArrayRef<MemoryAccess> accesses) {
  for (const MemoryAccess &access : accesses) {
    if (access.writes && access.buffers.isOpen)
      return "it may write memory that none of its arguments points to";
    if (access.synchronizes && access.op->getParentOfType<scf::WhileOp>())
      return "it may wait for other programs or kernels";
  }
  return containsOperation(kernel, llvm::IsaPred<tt::PrintOp>) ? "it prints" : "";
}

static bool branchesOnData(tt::FuncOp kernel) {
  SmallVector<Value> deciding;
  kernel.walk([&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      deciding.append({loop.getLowerBound(), loop.getUpperBound()});
    else if (isa<scf::IfOp, scf::ConditionOp, cf::CondBranchOp>(op))
      deciding.push_back(op->getOperand(0));
  });
  return llvm::any_of(backwardSliceOf(deciding), [](Value value) {
    Operation *op = value.getDefiningOp();
    return op && (tt::isAccess(op) || isa<tt::ReduceOp>(op));
  });
}

llvm::json::Object describeForTuning(tt::FuncOp kernel) {
  SmallVector<MemoryAccess> accesses = memoryAccessesIn(kernel);
  llvm::SetVector<unsigned> written;
  for (const MemoryAccess &access : accesses)
    for (BlockArgument buffer : access.buffers.arguments)
      if (access.writes)
        written.insert(buffer.getArgNumber());

  SmallVector<Value> roots;
  int64_t lanes = 1, registers = 0;
  kernel.walk([&](Operation *op) {
    if (tt::isAccess(op))
      roots.append({op->getOperand(0), tt::maskOf(op)});
    if (auto loop = dyn_cast<scf::ForOp>(op))
      roots.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    if (auto dot = dyn_cast<tt::DotOp>(op))
      registers = std::max(registers, leastRegistersFor(dot));
    for (Type type : op->getResultTypes())
      if (auto block = dyn_cast<RankedTensorType>(type))
        lanes = std::max(lanes, block.getNumElements());
  });
  DenseSet<Value> sources = backwardSliceOf(roots);
  llvm::json::Array indices;
  for (BlockArgument argument : kernel.getArguments())
    if (isIndexWidth(argument.getType()) && sources.contains(argument))
      indices.push_back(argument.getArgNumber());

  return llvm::json::Object{{"obstacle", obstacleToTuning(kernel, accesses)},
                            {"written", llvm::json::Array(written)},
                            {"indices", std::move(indices)},
                            {"sums", containsOperation(kernel, addsFloatsInAnyOrder)},
                            {"loops", !dotLoopsOf(kernel).empty()},
                            {"branches", branchesOnData(kernel)},
                            {"report", FirstWeight + accesses.size()},
                            {"lanes", lanes},
                            {"registers", registers}};
}

} // namespace tilewright::nvidia
