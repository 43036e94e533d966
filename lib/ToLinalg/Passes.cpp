// Each pass is a thin wrapper of the function that does its work.

#include "ToLinalg/Passes.h"

#include "Dialect/TW/Ops.h"
#include "ToLinalg/TritonToLinalg.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_TRITONTOLINALGPASS
#include "ToLinalg/Passes.h.inc"

namespace {

struct TritonToLinalgPass : impl::TritonToLinalgPassBase<TritonToLinalgPass> {
  void runOnOperation() override {
    if (failed(convertTritonToLinalg(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
