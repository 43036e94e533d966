#include "Analysis/Bodies.h"
#include "CPU/Fusion/Transforms.h"
#include "Dialect/Generics.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

/// Both sides together must cost less than one `exp`.
static constexpr unsigned kMostCostOfBothSides = 15;

/// Whether `op` may run when the kernel did not ask for it. All divisions are guarded later.
static bool canSpeculate(Operation &op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return isElementwise(generic) && llvm::all_of(generic.getOps(), canSpeculate);
  return isArithmetic(op) || op.hasTrait<OpTrait::IsTerminator>() ||
         isa<linalg::IndexOp, tensor::EmptyOp>(op);
}

static bool isCheap(scf::IfOp branch) {
  unsigned cost = 0;
  for (Region &side : branch->getRegions()) {
    if (!llvm::all_of(side.getOps(), canSpeculate))
      return false;
    for (linalg::GenericOp op : side.getOps<linalg::GenericOp>())
      cost += laneCost(op);
  }
  return cost <= kMostCostOfBothSides &&
         llvm::any_of(branch.getResultTypes(), llvm::IsaPred<TensorType>);
}

static void replaceBySelects(scf::IfOp branch) {
  Emitter b(branch);
  SmallVector<Value> taken = cloneBlock(b, *branch.thenBlock(), {});
  SmallVector<Value> other = cloneBlock(b, *branch.elseBlock(), {});
  auto select = [&](ValueRange in) {
    return SmallVector<Value>{b.select(branch.getCondition(), in[0], in[1])};
  };
  for (auto [result, first, second] : llvm::zip_equal(branch.getResults(), taken, other))
    result.replaceAllUsesWith(mapLanes(b, shapeOf(result), {first, second}, select)[0]);
  branch.erase();
}

void convertIfsToSelects(func::FuncOp kernel) {
  kernel.walk([](scf::IfOp branch) {
    if (isCheap(branch))
      replaceBySelects(branch);
  });
}

} // namespace tilewright
