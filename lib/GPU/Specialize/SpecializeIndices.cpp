#include "GPU/Specialize/SpecializeIndices.h"

#include "Dialect/TT/Ops.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool holds(Operation *kernel, function_ref<bool(Operation *)> matches) {
  auto visit = [&](Operation *op) {
    return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel->walk(visit).wasInterrupted();
}

bool SpecializeOptions::isOpaque(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && isa<tt::FuncOp>(argument.getOwner()->getParentOp()) &&
         llvm::is_contained(opaque, argument.getArgNumber());
}

bool mayBeVersioned(Operation *kernel) {
  return !holds(kernel, [](Operation *op) {
    auto assembly = dyn_cast<tt::ElementwiseInlineAsmOp>(op);
    bool isSpecial = isa<tt::CallOp>(op) || (assembly && !assembly.getPure()) ||
                     op->hasAttr("tt.warp_specialize");
    if (isSpecial)
      emitRemark(op->getLoc(),
                 "indices kept: this is a call, impure assembly or specialized warps");
    return isSpecial;
  });
}

bool hasDot(Operation *kernel) { return holds(kernel, llvm::IsaPred<tt::DotOp, tt::DotScaledOp>); }

void specializeIndices(ModuleOp module, const SpecializeOptions &options) {
  for (auto kernel : module.getOps<tt::FuncOp>())
    if (isKernel(kernel) && mayBeVersioned(kernel) &&
        (hasDot(kernel) ? options.align : options.narrow))
      (hasDot(kernel) ? addAlignedVersion : addSmallVersion)(kernel, options);
}

} // namespace tilewright::nvidia
