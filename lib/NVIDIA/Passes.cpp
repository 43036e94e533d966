// Each pass is a thin wrapper of the function that does its work.

#include "NVIDIA/Passes.h"

#include "Dialect/TTG/Ops.h"
#include "NVIDIA/GuardMaskedDivisors.h"
#include "NVIDIA/Index/SpecializeIndices.h"
#include "NVIDIA/Layout/OptimizeLayouts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_GUARDMASKEDDIVISORS
#define GEN_PASS_DEF_OPTIMIZELAYOUTS
#define GEN_PASS_DEF_SPECIALIZEINDICES
#include "NVIDIA/Passes.h.inc"

namespace {

struct GuardMaskedDivisorsPass : impl::GuardMaskedDivisorsBase<GuardMaskedDivisorsPass> {
  void runOnOperation() override { nvidia::guardMaskedDivisors(getOperation()); }
};

struct OptimizeLayoutsPass : impl::OptimizeLayoutsBase<OptimizeLayoutsPass> {
  using Base::Base;
  void runOnOperation() override {
    nvidia::optimizeLayouts(getOperation(),
                            {conflicts, backward, components, writeBacks, joint, std::nullopt});
  }
};

struct SpecializeIndicesPass : impl::SpecializeIndicesBase<SpecializeIndicesPass> {
  using Base::Base;
  void runOnOperation() override {
    if (warps == 0) {
      emitError(getOperation().getLoc(), "the option 'warps' must be a positive number");
      return signalPassFailure();
    }
    nvidia::specializeIndices(getOperation(), {warps, narrow, reciprocals, align});
  }
};

} // namespace
} // namespace tilewright
