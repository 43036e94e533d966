#include "GPU/Analysis/Contraction.h"

#include "Analysis/Origins.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <set>

using namespace mlir;

namespace tilewright::nvidia {

static bool isTensorSum(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) && isa<TensorType>(op->getResult(0).getType());
}

/// Whether `op` gives a thread's numbers on as they are, or negated.
static bool passesOn(Operation *op) {
  return isa_and_present<tt::SplatOp, tt::BroadcastOp, tt::ExpandDimsOp, tt::TransOp, arith::NegFOp,
                         arith::SelectOp>(op);
}

static SmallVector<Value> productsBehind(Value value) {
  return llvm::filter_to_vector(originsOf(value, operandsIf(passesOn)),
                                [](Value origin) { return origin.getDefiningOp<arith::MulFOp>(); });
}

static bool reachesSum(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isTensorSum(user) || (passesOn(user) && reachesSum(user));
  });
}

bool isFoldableSelect(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (!select || !isa<TensorType>(select.getCondition().getType()) ||
      productsBehind(select).empty() || !reachesSum(op))
    return false;
  auto isLogic = llvm::IsaPred<arith::AndIOp, arith::OrIOp, arith::XOrIOp, tt::BroadcastOp,
                               tt::ExpandDimsOp, tt::TransOp, ttg::ConvertLayoutOp>;
  return llvm::any_of(originsOf(select.getCondition(), operandsIf(isLogic)), [](Value origin) {
    auto test = origin.getDefiningOp<arith::CmpIOp>();
    // A bound that is only known at run time decides no lane beforehand.
    return test && llvm::none_of(test->getOperands(), [](Value side) {
             return side.getDefiningOp<tt::SplatOp>() != nullptr;
           });
  });
}

bool holdsFoldableSelect(Operation *root) {
  auto visit = [](Operation *op) {
    return isFoldableSelect(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

bool addsBroadcastProduct(Operation *op) {
  return isTensorSum(op) && llvm::any_of(op->getOperands(), [](Value side) {
           return llvm::any_of(productsBehind(side),
                               [&](Value product) { return product.getType() != side.getType(); });
         });
}

bool contractsByLayout(Operation *op) {
  auto hasProduct = [](Value side) { return !productsBehind(side).empty(); };
  return isFoldableSelect(op) ||
         (addsBroadcastProduct(op) && llvm::all_of(op->getOperands(), hasProduct));
}

/// The axis along which Triton lays out the threads of a load.
static int64_t fastestAxis(Value pointers, const AxisInfo &claimed) {
  ValueFacts facts = claimed.of(pointers);
  auto isShorter = [](AxisFacts a, AxisFacts b) { return a.contiguity < b.contiguity; };
  const AxisFacts *longest = llvm::max_element(facts.axes, isShorter);
  return longest->contiguity == 1 ? -1 : longest - facts.axes.begin();
}

Operation *sumThatConversionsMayPart(Operation *kernel, const AxisInfo &before,
                                     const AxisInfo &after) {
  // Triton spreads layouts forward from loads. Loads of one shape and direction that meet share a
  // layout, so a sum that gets no other kind than its product does is laid out as that is.
  using Kinds = std::set<SmallVector<int64_t>>;
  auto kindsOf = [&](Value value, bool &followsDot) {
    Kinds kinds;
    coneOf(value, [&](Value member) -> SmallVector<Value> {
      Operation *op = member.getDefiningOp();
      auto type = dyn_cast<RankedTensorType>(member.getType());
      followsDot |= isa_and_present<tt::DotOp, tt::DotScaledOp>(op);
      if (!type || !op || isa<RegionBranchOpInterface>(op))
        return type ? forwardedFrom(member) : SmallVector<Value>();
      if (!isa<tt::LoadOp>(op))
        return op->getOperands();
      SmallVector<int64_t> kind(type.getShape());
      kind.append({fastestAxis(op->getOperand(0), before), fastestAxis(op->getOperand(0), after)});
      kinds.insert(kind);
      return {};
    });
    return kinds;
  };
  auto mayBeParted = [&](Operation *sum, Value product) {
    bool followsDot = false;
    Kinds own = kindsOf(product, followsDot);
    // The layout of a tensor core wins whatever the widths are.
    return !followsDot && !own.empty() &&
           (product.getType() != sum->getResult(0).getType() ||
            own != kindsOf(sum->getResult(0), followsDot));
  };
  Operation *found = nullptr;
  kernel->walk([&](Operation *op) {
    if (!found && isTensorSum(op))
      for (Value operand : op->getOperands())
        for (Value product : productsBehind(operand))
          found = mayBeParted(op, product) ? op : found;
  });
  return found;
}

} // namespace tilewright::nvidia
