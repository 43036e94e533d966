// Each pass is a thin wrapper of the function that does its work.

#include "ToLinalg/Passes.h"

#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_TRITONTOLINALGPASS
#include "ToLinalg/Passes.h.inc"

namespace {

struct TritonToLinalgPass : impl::TritonToLinalgPassBase<TritonToLinalgPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(laneWise ? convertTritonToLinalg(getOperation())
                        : convertTritonToPortableLinalg(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
