#include "GPU/Specialize/GuardMaskedDivisors.h"

#include "Analysis/Origins.h"
#include "Dialect/Divisions.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Whether some lanes of `divisor` may hold a filler that nobody meant to divide by.
static bool mayHoldFiller(Value divisor) {
  // A value, and whether it reaches the divisor unchanged, so that a harmless filler stays so.
  SmallVector<std::pair<Value, int>> pending{{divisor, true}};
  DenseSet<std::pair<Value, int>> seen;
  while (!pending.empty()) {
    auto [value, isUnchanged] = pending.pop_back_val();
    if (!seen.insert({value, isUnchanged}).second)
      continue;
    auto isHarmful = [&](Value filler) {
      APInt constant;
      return matchPattern(filler, m_ConstantInt(&constant)) &&
             !(isUnchanged && constant.isStrictlyPositive());
    };
    SmallVector<Value> sources = forwardedFrom(value);
    Operation *op = value.getDefiningOp();
    if (auto load = dyn_cast_or_null<tt::LoadOp>(op); load && load.getMask()) {
      if (!load.getOther())
        return true;
      sources = {load.getOther()};
    }
    if (llvm::any_of(sources, isHarmful))
      return true;
    if (sources.empty() && op && !isa<tt::LoadOp>(op)) {
      sources = op->getOperands();
      isUnchanged &= isa<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::ReshapeOp, tt::TransOp,
                         arith::ExtSIOp, arith::ExtUIOp>(op);
    }
    for (Value source : sources)
      pending.emplace_back(source, isUnchanged);
  }
  return false;
}

void guardMaskedDivisors(ModuleOp module) {
  SmallVector<Operation *> divisions;
  module.walk([&](Operation *op) {
    if (isDivision(op) && !getElementTypeOrSelf(op->getResult(0)).isIndex() &&
        mayHoldFiller(op->getOperand(1)))
      divisions.push_back(op);
  });
  for (Operation *division : divisions) {
    emitRemark(division->getLoc(), "divisor guarded: masked-off lanes might divide by zero");
    guardDivisor(division);
  }
}

} // namespace tilewright::nvidia
