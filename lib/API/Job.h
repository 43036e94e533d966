#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

struct tw_result {
  std::string output, error, remarks;
  /// A JSON array of the errors, or of the remarks if there was none: see Dialect/Diagnostics.h.
  std::string json = "[]";
};

namespace tilewright {

/// One run of a pipeline: its source, its options and its result.
class Job : public tw_result {
public:
  Job(llvm::StringRef source, const char *const *options);

  llvm::StringRef option(llvm::StringRef key, llvm::StringRef fallback = "") const;
  bool flag(llvm::StringRef key, bool fallback = false) const;

  /// A context that knows all our dialects. Its errors go to `error`, and its remarks and warnings
  /// to `remarks`, as "file:line:column: message".
  mlir::MLIRContext &context();

  /// The source as verified LLVM IR, or null after an error, which calls it by the option `name`.
  std::unique_ptr<llvm::Module> readLlvm(llvm::LLVMContext &context);

  /// These add to `error`.
  mlir::LogicalResult fail(const llvm::Twine &message);
  mlir::LogicalResult check(llvm::Error status);

  /// Hands over the result, once the pipeline has ended with `status`.
  tw_result finish(mlir::LogicalResult status);

  /// As `plainText` gives it. Followed in memory by a zero byte, as LLVM's parsers require.
  const std::string source;

private:
  void record(mlir::Diagnostic &diagnostic);

  llvm::StringMap<std::string> options;
  llvm::json::Array errorFields, remarkFields;
  std::unique_ptr<mlir::MLIRContext> lazyContext;
};

} // namespace tilewright
