#include "CPU/ToLLVM/RuntimeCalls.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilewright {

Value callRuntime(Emitter &b, StringRef name, ValueRange arguments, Type result) {
  auto module = b.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    Type returned = result ? result : LLVM::LLVMVoidType::get(b.getContext());
    function = LLVM::LLVMFuncOp::create(
        b, name, LLVM::LLVMFunctionType::get(returned, llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(b, function, arguments).getResult();
}

} // namespace tilewright
