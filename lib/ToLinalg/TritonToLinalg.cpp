#include "ToLinalg/TritonToLinalg.h"
#include "Analysis/DescriptorBoundary.h"
#include "Dialect/TT/Ops.h"
#include "Dialect/TW/PipeOps.h"
#include "ToLinalg/Conversions.h"
#include "Transforms/EdgeCases.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

static func::FuncOp replaceFunction(tt::FuncOp kernel) {
  Emitter b(kernel);
  Block &entry = kernel.front();
  for (unsigned added = 0; added < kGridArguments; ++added)
    entry.addArgument(b.getI32Type(), b.getLoc());
  FunctionType type = b.getFunctionType(entry.getArgumentTypes(), entry.back().getOperandTypes());
  auto function = func::FuncOp::create(b, kernel.getName(), type);
  function.getBody().takeBody(kernel.getBody());
  kernel.erase();
  return function;
}

/// Whether `op` stays: control flow, scalar arithmetic, and terminators that go with their parent.
static bool isLegal(Operation *op) {
  if (isa_and_nonnull<scf::SCFDialect>(op->getDialect()) || op->hasTrait<OpTrait::IsTerminator>())
    return true;
  // What pipes, checks, PTX and waiting loops leave behind on the CPU.
  if (isa_and_nonnull<memref::MemRefDialect>(op->getDialect()) ||
      isa<tw::AddressOfOp, tw::AdvanceOp, tw::FailOp, tw::ObserveOp, tw::SpinOp, LLVM::AddressOfOp,
          LLVM::CallOp, LLVM::FenceOp>(op))
    return true;
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

static Converted convert(Operation *op, ValueRange grid) {
  Emitter b(op);
  if (isa<tt::ReturnOp>(op))
    return SmallVector<Value>(func::ReturnOp::create(b, op->getOperands())->getResults());
  if (auto id = dyn_cast<tt::GetProgramIdOp>(op))
    return {{grid[id.getAxisAsInt()]}};
  if (auto size = dyn_cast<tt::GetNumProgramsOp>(op))
    return {{grid[3 + size.getAxisAsInt()]}};
  for (auto *kind :
       {convertElementwise, convertMemoryAccess, convertShapeChange, convertAccumulation})
    if (Converted values = kind(b, op))
      return values;
  return convertDebugging(b, op, grid.take_front(3));
}

static LogicalResult convertKernel(tt::FuncOp kernel) {
  if (auto branches = findOperations(kernel, std::mem_fn(&Operation::hasSuccessors));
      !branches.empty())
    return branches.front()->emitError("branches must be flattened first");
  if (kernel.isExternal())
    return kernel.emitError("a kernel needs a body");

  if (llvm::any_of(kernel.getArgumentTypes(), tt::isBlockPointer) ||
      llvm::any_of(kernel.getResultTypes(), tt::isBlockPointer))
    return kernel.emitError("a kernel cannot take or return a block pointer");

  relaxUnseenZeroSigns(kernel);
  replacePointersWithAddresses(kernel);
  func::FuncOp function = replaceFunction(kernel);
  ValueRange grid = function.getArguments().take_back(kGridArguments);

  // Inner operations come first, so a combiner is converted before it moves.
  SmallVector<Operation *> operations;
  function.getBody().walk([&](Operation *op) { operations.push_back(op); });
  for (Operation *op : operations) {
    op->removeDiscardableAttr(kDescriptorBoundary); // It would go stale when a slot is dropped.
    if (Converted values = convert(op, grid)) {
      replaceOperation(op, *values);
    } else if (isa<tt::ElementwiseInlineAsmOp>(op)) {
      return emitError(op->getLoc(), "inline assembly is for a GPU, and has no form in linalg");
    } else if (!isLegal(op)) {
      return emitError(op->getLoc()) << "'" << op->getName() << "' is not supported on the CPU";
    }
  }
  return success();
}

LogicalResult convertTritonToLinalg(ModuleOp module) {
  if (failed(verifyDescriptorBoundaries(module)) || failed(expandScaledDots(module)) ||
      failed(expandBlockPointers(module)))
    return failure();
  for (auto kernel : llvm::make_early_inc_range(module.getOps<tt::FuncOp>()))
    if (failed(convertKernel(kernel)))
      return failure();
  return success();
}

} // namespace tilewright
