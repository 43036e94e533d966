#include "API/Pipelines.h"
#include "Transforms/GuardDivision.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

mlir::LogicalResult guardLlvmDivisions(Job &job) {
  llvm::StringRef name = job.option("name", "<llvm>");
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module =
      llvm::parseAssembly(llvm::MemoryBufferRef(job.source, name), problem, context);
  if (!module)
    return job.fail(name + ":" + llvm::Twine(problem.getLineNo()) + ":" +
                    llvm::Twine(problem.getColumnNo() + 1) + ": " + problem.getMessage());
  std::string invalid;
  if (llvm::raw_string_ostream stream(invalid); llvm::verifyModule(*module, &stream))
    return job.fail(name + ": " + invalid);

  for (llvm::Function &function : *module)
    guardDivision(function);
  llvm::raw_string_ostream(job.output) << *module;
  return mlir::success();
}

} // namespace tilewright
