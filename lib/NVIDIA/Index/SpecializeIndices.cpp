#include "NVIDIA/Index/SpecializeIndices.h"

#include "Dialect/TT/Ops.h"

using namespace mlir;

namespace tilewright::nvidia {

static bool holds(Operation *kernel, function_ref<bool(Operation *)> matches) {
  auto visit = [&](Operation *op) {
    return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel->walk(visit).wasInterrupted();
}

bool IndexOptions::isOpaque(Value value) const {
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

bool specializeIndices(ModuleOp module, const IndexOptions &options) {
  bool changed = false;
  for (auto kernel : module.getOps<tt::FuncOp>())
    if (kernel.isPublic() && !kernel.isExternal() && mayBeVersioned(kernel))
      changed |= hasDot(kernel) ? options.align && addAlignedVersion(kernel, options)
                                : options.narrow && addSmallVersion(kernel, options);
  return changed;
}

} // namespace tilewright::nvidia
