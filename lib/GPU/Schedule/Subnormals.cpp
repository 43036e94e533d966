// Triton's `exp` is a product with log2(e), and `ex2.approx`. The hardware's own instruction
// flushes subnormal results to zero, so ptxas puts three more around each, and a softmax is bound
// by the number of its instructions. Such results are rare. So a thread flushes them, notes in one
// instruction for each value whether that lost anything, and if so computes the group again.

#include "GPU/Schedule/Schedule.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>

using namespace mlir;

namespace tilewright::nvidia {

/// Two to the power of anything else is normal, or rounds to zero. The bits of negative floats
/// ascend as the floats descend.
constexpr uint32_t kFirstSubnormalPower = std::bit_cast<uint32_t>(-126.0F) + 1,
                   kLastSubnormalPower = std::bit_cast<uint32_t>(-152.0F);

static std::string ptxOfExp(int64_t count) {
  std::string flushed, exact;
  for (int64_t lane = 0; lane < count; ++lane) {
    flushed += llvm::formatv("mul.f32 power{0}, ${1}, 0f3FB8AA3B; mov.b32 place, power{0}; "
                             "add.u32 place, place, {2}; min.u32 least, least, place; ",
                             lane, count + lane, -kFirstSubnormalPower);
    exact += llvm::formatv("ex2.approx.f32 ${0}, power{0}; ", lane);
  }
  // A result may share its register with an argument, so all those are read first.
  for (int64_t lane = 0; lane < count; ++lane)
    flushed += llvm::formatv("ex2.approx.ftz.f32 ${0}, power{0}; ", lane);
  return llvm::formatv("{{ .reg .f32 power<{0}>; .reg .b32 place, least; .reg .pred none; "
                       "mov.b32 least, -1; {1}setp.gt.u32 none, least, {2}; @none bra done; "
                       "{3}done: }",
                       count, flushed, kLastSubnormalPower - kFirstSubnormalPower, exact);
}

/// As in a backward pass. ptxas runs such a dot during the `exp`, but not across a branch.
static bool precedesIndependentDot(math::ExpOp exp) {
  SetVector<Operation *> dependent;
  getForwardSlice(exp.getOperation(), &dependent);
  for (Operation *op = exp; op; op = op->getNextNode())
    if (isDot(op) && !dependent.contains(op))
      return true;
  return false;
}

void deferSubnormals(tt::FuncOp kernel, const SpecializeOptions &options) {
  int64_t count = options.tuning.expsPerBranch;
  for (auto exp : findOperations<math::ExpOp>(kernel)) {
    auto loop = exp->getParentOfType<scf::ForOp>();
    if (!getElementTypeOrSelf(exp.getType()).isF32() || elementsPerThread(exp) < count || !loop ||
        !containsOperation(loop, isDot) || (!options.force && precedesIndependentDot(exp)))
      continue;
    remarkOnSchedule(exp.getLoc(), true) << "exp: subnormal results take a branch of their own";
    Emitter b(exp);
    replaceOperation(exp, mapWithPtx(b, ptxOfExp(count), exp.getOperand(), count));
  }
}

} // namespace tilewright::nvidia
