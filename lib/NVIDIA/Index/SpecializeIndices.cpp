#include "NVIDIA/Index/SpecializeIndices.h"

#include "Dialect/TT/Ops.h"

using namespace mlir;

namespace tilewright::nvidia {

/// Foreign code may define labels or count on standing once, and Triton specializes warps only for
/// a loop at the top of the kernel.
static bool mayBeCopied(tt::FuncOp kernel) {
  auto visit = [](Operation *op) {
    auto assembly = dyn_cast<tt::ElementwiseInlineAsmOp>(op);
    bool isSpecial = isa<tt::CallOp>(op) || (assembly && !assembly.getPure()) ||
                     op->hasAttr("tt.warp_specialize");
    return isSpecial ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !kernel->walk(visit).wasInterrupted();
}

bool specializeIndices(ModuleOp module, const IndexOptions &options) {
  bool changed = false;
  for (auto kernel : module.getOps<tt::FuncOp>()) {
    if (!kernel.isPublic() || kernel.isExternal() || !mayBeCopied(kernel))
      continue;
    bool hasDot = kernel
                      ->walk([](Operation *op) {
                        return isa<tt::DotOp, tt::DotScaledOp>(op) ? WalkResult::interrupt()
                                                                   : WalkResult::advance();
                      })
                      .wasInterrupted();
    changed |= hasDot ? options.align && addAlignedVersion(kernel)
                      : options.narrow && addSmallVersion(kernel, options);
  }
  return changed;
}

} // namespace tilewright::nvidia
