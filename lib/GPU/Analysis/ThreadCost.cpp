#include "GPU/Analysis/ThreadCost.h"

#include "Dialect/TT/Ops.h"
#include "GPU/Target/Instructions.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <cmath>

using namespace mlir;

namespace tilewright::nvidia {

constexpr double kLikelyTrips = 4;

double ThreadCost::runsOf(Operation *op) const {
  Value value = op->getNumResults()    ? op->getResult(0)
                : op->getNumOperands() ? op->getOperand(0)
                                       : nullptr;
  auto tensor = value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
  double runs = 1;
  if (tensor) {
    auto distinct = static_cast<double>(tensor.getNumElements());
    for (AxisFacts axis : axes.of(value).axes)
      distinct /= static_cast<double>(axis.constancy);
    runs = std::max(1.0, distinct / (32.0 * warps));
  }
  return op->getParentOfType<LoopLikeOpInterface>() ? runs * kLikelyTrips : runs;
}

double ThreadCost::totalOf(Operation *kernel) const {
  double total = 0;
  kernel->walk([&](Operation *op) {
    int64_t bytes = isa<tt::LoadOp, tt::StoreOp>(op) ? pointeeBytes(op->getOperand(0)) : 0;
    total += runsOf(op) * (instructionsFor(op) + tuning.slotsPerByte * static_cast<double>(bytes));
  });
  return total;
}

int64_t ThreadCost::widthOf(Operation *access, const AxisInfo &facts) const {
  auto type = dyn_cast<RankedTensorType>(access->getOperand(0).getType());
  if (!type)
    return 1;
  int64_t width = 1;
  for (unsigned axis = 0; axis < type.getRank(); ++axis)
    width = std::max(width, facts.vectorWidth(access, axis));
  return std::clamp<int64_t>(type.getNumElements() / (int64_t{32} * warps), 1, width);
}

/// Wider loads leave fewer threads for a row, so the rest go to other rows and must exchange their
/// partial results. That grows with the square of the width.
int64_t ThreadCost::paidWidthOf(Operation *access, const AxisInfo &facts) const {
  int64_t width = widthOf(access, facts), threads = int64_t{32} * warps;
  if (width == 1 || !isa<tt::LoadOp>(access))
    return width;
  ArrayRef<int64_t> shape = cast<RankedTensorType>(access->getResult(0).getType()).getShape();
  SetVector<Operation *> users;
  getForwardSlice(access, &users);
  for (auto reduce : llvm::map_range(users, llvm::DynCastTo<tt::ReduceOp>)) {
    if (!reduce || cast<RankedTensorType>(reduce.getOperand(0).getType()).getShape() != shape ||
        reduce->getParentOfType<scf::ForOp>() != access->getParentOfType<scf::ForOp>() ||
        facts.vectorWidth(access, reduce.getAxis()) >= width)
      continue;
    int64_t lanes = ShapedType::getNumElements(shape) / threads;
    int64_t results = ShapedType::getNumElements(shape) / shape[reduce.getAxis()] / threads;
    while (width > std::max<int64_t>(1, results) && tuning.lanesPerExchange * width * width > lanes)
      width /= 2;
  }
  return width;
}

bool ThreadCost::canBeCopied(Operation *load, const AxisInfo &facts) const {
  return widthOf(load, facts) * pointeeBytes(load->getOperand(0)) >= Architecture::kLeastCopyBytes;
}

double ThreadCost::savingOf(Operation *access, const AxisInfo &better) const {
  auto share = [&](const AxisInfo &facts) {
    return 1.0 / static_cast<double>(widthOf(access, facts));
  };
  return runsOf(access) * tuning.slotsPerAccess * (share(axes) - share(better));
}

std::string CostChange::text() const {
  return llvm::formatv("cost {0} -> {1}", std::llround(before), std::llround(after));
}

Field CostChange::field() const {
  return {"cost",
          llvm::json::Object{{"before", std::llround(before)}, {"after", std::llround(after)}}};
}

} // namespace tilewright::nvidia
