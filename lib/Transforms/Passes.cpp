// Each pass is a thin wrapper of the function that does its work.

#include "Transforms/Passes.h"

#include "Dialect/TW/Ops.h"
#include "Transforms/PassOf.h"
#include "Transforms/TileLinalg.h"
#include "Transforms/Transforms.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_CARRYCURSORS
#define GEN_PASS_DEF_DECOUPLEPOINTERS
#define GEN_PASS_DEF_FLATTENHYPERCUBES
#define GEN_PASS_DEF_FLATTENKERNEL
#define GEN_PASS_DEF_EXPORTPIPES
#define GEN_PASS_DEF_IMPORTPIPES
#define GEN_PASS_DEF_NORMALIZELINALG
#define GEN_PASS_DEF_TILELINALG
#include "Transforms/Passes.h.inc"

template struct PassOf<impl::CarryCursorsBase, carryCursors>;
template struct PassOf<impl::DecouplePointersBase, decouplePointers>;
template struct PassOf<impl::FlattenHypercubesBase, flattenHypercubes>;
template struct PassOf<impl::FlattenKernelBase, flattenKernel>;
template struct PassOf<impl::ExportPipesBase, exportPipes>;
template struct PassOf<impl::ImportPipesBase, importPipes>;

namespace {

struct TileLinalgPass : impl::TileLinalgBase<TileLinalgPass> {
  using Base::Base;
  void runOnOperation() override {
    TileOptions options{llvm::to_vector(sizes), llvm::to_vector(interchange), fuseProducers,
                        useForall};
    if (failed(tileAllLinalg(getOperation(), options)))
      signalPassFailure();
  }
};

struct NormalizeLinalgPass : impl::NormalizeLinalgBase<NormalizeLinalgPass> {
  void runOnOperation() override {
    if (failed(normalizeMixedOperands(getOperation())) || failed(verify(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
