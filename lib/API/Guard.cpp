#include "API/Pipelines.h"
#include "Transforms/GuardDivision.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace tilewright {

mlir::LogicalResult guardLlvmDivisions(Job &job) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = job.readLlvm(context);
  if (!module)
    return mlir::failure();
  for (llvm::Function &function : *module)
    guardDivision(function);
  llvm::raw_string_ostream(job.output) << *module;
  return mlir::success();
}

} // namespace tilewright
