// Each pass is a thin wrapper of the function that does its work.

#include "CPU/Passes.h"

#include "CPU/Math/ExpandMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "CPU/Passes.h.inc"

namespace {

/// The target that a pass's `cpu` option names.
FailureOr<Target> findTarget(Operation *op, StringRef cpu) {
  if (std::optional<Target> target = Target::byName(cpu))
    return *target;
  return emitError(op->getLoc()) << "unknown cpu '" << cpu << "'";
}

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<Target> target = findTarget(getOperation(), cpu);
    if (failed(target) || failed(expandMath(getOperation(), *target)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
