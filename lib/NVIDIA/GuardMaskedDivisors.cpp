#include "NVIDIA/GuardMaskedDivisors.h"

#include "Analysis/Origins.h"
#include "Dialect/Emitter.h"
#include "Dialect/TT/Ops.h"
#include "NVIDIA/Values.h"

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

static void guard(Operation *division) {
  using enum arith::CmpIPredicate;
  Emitter emit(division);
  Value dividend = division->getOperand(0), divisor = division->getOperand(1);
  Value isUndefined = emit.compare(eq, divisor, 0);
  if (isa<arith::DivSIOp, arith::RemSIOp>(division)) {
    int64_t lowest = llvm::minIntN(elementBits(divisor.getType()));
    Value isLowest = emit.compare(eq, dividend, lowest);
    isUndefined = emit.either(isUndefined, emit.both(isLowest, emit.compare(eq, divisor, -1)));
  }
  division->setOperand(1, emit.select(isUndefined, emit.integer(divisor.getType(), 1), divisor));
}

bool guardMaskedDivisors(ModuleOp module) {
  SmallVector<Operation *> divisions;
  module.walk([&](Operation *op) {
    if (isDivision(op) && !getElementTypeOrSelf(op->getResult(0)).isIndex() &&
        mayHoldFiller(op->getOperand(1)))
      divisions.push_back(op);
  });
  for (Operation *division : divisions) {
    emitRemark(division->getLoc(), "divisor guarded: masked-off lanes might divide by zero");
    guard(division);
  }
  return !divisions.empty();
}

} // namespace tilewright::nvidia
