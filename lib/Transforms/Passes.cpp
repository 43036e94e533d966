// Each pass is a thin wrapper of the function that does its work.

#include "Transforms/Passes.h"

#include "Dialect/TW/Ops.h"
#include "Transforms/CarryCursors.h"
#include "Transforms/DecouplePointers.h"
#include "Transforms/FlattenHypercubes.h"
#include "Transforms/FlattenKernel.h"
#include "Transforms/ImportPipes.h"
#include "Transforms/NormalizeLinalg.h"
#include "Transforms/TileLinalg.h"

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
#define GEN_PASS_DEF_IMPORTPIPES
#define GEN_PASS_DEF_NORMALIZELINALG
#define GEN_PASS_DEF_TILELINALG
#include "Transforms/Passes.h.inc"

namespace {

struct FlattenKernelPass : impl::FlattenKernelBase<FlattenKernelPass> {
  void runOnOperation() override {
    if (failed(flattenKernel(getOperation())))
      signalPassFailure();
  }
};

struct FlattenHypercubesPass : impl::FlattenHypercubesBase<FlattenHypercubesPass> {
  void runOnOperation() override { flattenHypercubes(getOperation()); }
};

struct ImportPipesPass : impl::ImportPipesBase<ImportPipesPass> {
  void runOnOperation() override {
    if (failed(importPipes(getOperation())))
      signalPassFailure();
  }
};

struct CarryCursorsPass : impl::CarryCursorsBase<CarryCursorsPass> {
  void runOnOperation() override { carryCursors(getOperation()); }
};

struct DecouplePointersPass : impl::DecouplePointersBase<DecouplePointersPass> {
  void runOnOperation() override {
    if (failed(decouplePointers(getOperation())))
      signalPassFailure();
  }
};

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
