// A GPU starts programs in the order of their ids. In a causal kernel the last are the longest, and
// most of the GPU then waits for them.

#include "Dialect/Emitter.h"
#include "GPU/Schedule/Schedule.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tilewright::nvidia {

/// A guess: 1 if `value` tends to grow with the program's id along `axis`, -1 if it tends to
/// shrink, and otherwise 0.
static int trendOf(Value value, int axis, DenseMap<Value, int> &known) {
  Operation *op = value.getDefiningOp();
  if (auto id = dyn_cast_if_present<tt::GetProgramIdOp>(op))
    return id.getAxisAsInt() == axis;
  if (!isa_and_present<arith::ArithDialect>(op ? op->getDialect() : nullptr) ||
      isa<arith::CmpIOp, arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op) ||
      known.contains(value))
    return known.lookup(value);
  int sum = 0;
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    bool isOpposed = number == 1 && isa<arith::SubIOp, arith::DivSIOp, arith::DivUIOp>(op);
    sum += trendOf(operand, axis, known) * (isOpposed ? -1 : 1);
  }
  if (isa<arith::MulIOp>(op) && getConstantIntValue(op->getOperand(1)).value_or(1) < 0)
    sum = -sum;
  return known[value] = std::clamp(sum, -1, 1);
}

/// Whether some loop starts later as the id grows, and ends at the same place. A fused backward
/// pass evens out its programs so. The parts of a split loop count as one.
static bool anyShrinks(ArrayRef<scf::ForOp> loops, int axis, DenseMap<Value, int> &known) {
  DenseMap<Value, Value> startOf;
  for (scf::ForOp loop : loops) {
    Value start = startOf.lookup_or(loop.getLowerBound(), loop.getLowerBound());
    startOf.erase(loop.getLowerBound());
    startOf[loop.getUpperBound()] = start;
  }
  return llvm::any_of(startOf, [&](auto bounds) {
    return trendOf(bounds.second, axis, known) > 0 && trendOf(bounds.first, axis, known) == 0;
  });
}

void startLongestFirst(tt::FuncOp kernel, const SpecializeOptions &) {
  SmallVector<scf::ForOp> loops = dotLoopsOf(kernel);
  if (!hasIndependentPrograms(kernel))
    return;
  for (int axis = 0; axis < 3; ++axis) {
    DenseMap<Value, int> known;
    auto grows = llvm::find_if(loops, [&](scf::ForOp loop) {
      return trendOf(loop.getUpperBound(), axis, known) > 0 &&
             trendOf(loop.getLowerBound(), axis, known) == 0;
    });
    if (grows == loops.end() || anyShrinks(loops, axis, known))
      continue;
    remarkOnSchedule(grows->getLoc(), true)
        << "order: this loop grows along axis " << axis << ", so programs start from its far end";
    kernel.walk([&](tt::GetProgramIdOp id) {
      if (id.getAxisAsInt() != axis)
        return;
      Emitter b(id);
      Value last = b.add(tt::GetNumProgramsOp::create(b, axis), -1);
      id.replaceAllUsesWith(b.sub(last, tt::GetProgramIdOp::create(b, axis)));
      id.erase();
    });
  }
}

} // namespace tilewright::nvidia
