#include "Analysis/ZeroSigns.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {

/// Whether `op` gives the same bits for either zero.
static bool ignoresZeroSign(Operation *op) {
  // A logarithm is never -0, and so neither is its sum with anything.
  auto isLogarithm = [](Value term) {
    return isa_and_present<math::LogOp, math::Log2Op>(term.getDefiningOp());
  };
  if (auto call = dyn_cast<tt::ExternElementwiseOp>(op))
    return llvm::is_contained({"__nv_expf", "__nv_exp2f", "__nv_fast_expf"}, call.getSymbol());
  return isa<arith::CmpFOp, math::AbsFOp, math::ExpOp, math::Exp2Op>(op) ||
         (isa<arith::AddFOp>(op) && llvm::any_of(op->getOperands(), isLogarithm));
}

/// Whether each lane of the result has the sign of some lane of an operand.
static bool takesSignFromOperand(Operation *op) {
  return isa<arith::MaxNumFOp, arith::MinNumFOp, arith::ExtFOp, arith::TruncFOp, tt::SplatOp,
             tt::BroadcastOp, tt::ExpandDimsOp, tt::ReshapeOp, tt::TransOp>(op);
}

/// Whether the sign of a zero in an operand changes at most the sign of a zero in the result.
static bool passesZeroSign(Operation *op) {
  return takesSignFromOperand(op) ||
         (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp>(op) &&
          !ignoresZeroSign(op));
}

/// One step back through control flow, reductions, and the operations that `isFollowed` accepts.
static SmallVector<Value> signSources(Value value, bool (*isFollowed)(Operation *)) {
  Operation *op = value.getDefiningOp();
  if (auto reduce = dyn_cast<tt::ReduceOp>(op ? op : value.getParentBlock()->getParentOp())) {
    SmallVector<Value> sources = reduce->getOperands();
    for (Block &block : reduce.getCombineOp())
      llvm::append_range(sources, block.getTerminator()->getOperands());
    return sources;
  }
  if (op && isFollowed(op))
    return op->getOperands();
  return forwardedFrom(value);
}

llvm::SetVector<Value> valuesWithVisibleZeroSign(Operation *root) {
  SmallVector<Value> observed;
  root->walk([&](Operation *op) {
    Operation *owner = op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op;
    if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp, arith::SelectOp, tt::ReduceOp>(owner) &&
        !ignoresZeroSign(op) && !passesZeroSign(op))
      llvm::append_range(observed, op->getOperands());
  });
  return coneOf(observed, [](Value value) { return signSources(value, passesZeroSign); });
}

bool isNeverNegativeZero(Value value) {
  auto sources = [](Value member) { return signSources(member, takesSignFromOperand); };
  return llvm::all_of(originsOf(value, sources), [](Value origin) {
    APFloat constant(0.0);
    return origin.getDefiningOp<math::AbsFOp>() ||
           (matchPattern(origin, m_ConstantFloat(&constant)) && !constant.isNegative());
  });
}

} // namespace tilewright
