#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir {
class Diagnostic;
class MLIRContext;
} // namespace mlir

struct tw_result {
  std::string output, error, remarks;
};

namespace tilewright {

/// One run of a pipeline: what it was given and what it has to show.
class Job : public tw_result {
public:
  Job(llvm::StringRef source, const char *const *options);
  ~Job();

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

  /// As `plainText` gives it. Followed in memory by a zero byte, as LLVM's parsers require.
  const std::string source;

private:
  void record(mlir::Diagnostic &diagnostic);

  llvm::StringMap<std::string> options;
  std::unique_ptr<mlir::MLIRContext> lazyContext;
};

} // namespace tilewright
