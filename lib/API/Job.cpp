#include "API/Job.h"

#include "API/Registry.h"
#include "Analysis/Places.h"
#include "Dialect/Diagnostics.h"
#include "Interop/PlainText.h"

#include "mlir/IR/DialectRegistry.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace tilewright {

Job::Job(StringRef source, const char *const *given) : source(plainText(source)) {
  for (; given && *given; ++given) {
    auto [key, value] = StringRef(*given).split('=');
    options[key] = value;
  }
}

StringRef Job::option(StringRef key, StringRef fallback) const {
  auto found = options.find(key);
  return found == options.end() ? fallback : StringRef(found->second);
}

bool Job::flag(StringRef key, bool fallback) const {
  return option(key, fallback ? "1" : "0") != "0";
}

MLIRContext &Job::context() {
  if (!lazyContext) {
    DialectRegistry registry;
    registerDialects(registry);
    lazyContext = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
    lazyContext->printOpOnDiagnostic(false);
    lazyContext->getDiagEngine().registerHandler([this](Diagnostic &found) { record(found); });
  }
  return *lazyContext;
}

std::unique_ptr<llvm::Module> Job::readLlvm(llvm::LLVMContext &context) {
  StringRef name = option("name", "<llvm>");
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> module =
      llvm::parseAssembly(llvm::MemoryBufferRef(source, name), problem, context);
  std::string cause;
  if (!module)
    cause = (Twine(problem.getLineNo()) + ":" + Twine(problem.getColumnNo() + 1) + ": " +
             problem.getMessage())
                .str();
  else if (llvm::raw_string_ostream stream(cause); !llvm::verifyModule(*module, &(stream << ' ')))
    return module;
  (void)fail(name + ":" + cause);
  return nullptr;
}

LogicalResult Job::fail(const Twine &message) {
  error += (message + "\n").str();
  return failure();
}

LogicalResult Job::check(llvm::Error status) {
  return status ? fail(toString(std::move(status))) : success();
}

tw_result Job::finish(LogicalResult status) {
  if (succeeded(status))
    error.clear();
  else if (error.empty())
    error = "a pass failed without saying why";
  json = llvm::formatv("{0}",
                       llvm::json::Value(std::move(error.empty() ? remarkFields : errorFields)));
  return std::move(*this);
}

static std::string describe(FileLineColLoc place) {
  return place ? fileAndLine(place) + ":" + std::to_string(place.getColumn()) + ": " : "";
}

static std::string describe(Diagnostic &diagnostic) {
  return describe(diagnostic.getLocation()->findInstanceOf<FileLineColLoc>()) + diagnostic.str() +
         "\n";
}

/// An operation inlined from a library function is located there. The user's line is a caller.
static std::string describeCallers(Location location) {
  auto call = location->findInstanceOf<CallSiteLoc>();
  if (!call)
    return "";
  auto place = call.getCaller()->findInstanceOf<FileLineColLoc>();
  return describeCallers(call.getCallee()) + (place ? describe(place) + "called from here\n" : "") +
         describeCallers(call.getCaller());
}

void Job::record(Diagnostic &diagnostic) {
  FileLineColLoc place = userLine(diagnostic.getLocation());
  llvm::json::Object fields = fieldsOf(diagnostic);
  if (place) {
    fields["file"] = llvm::json::fixUTF8(place.getFilename());
    fields["line"] = place.getLine();
  }
  bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
  (isError ? errorFields : remarkFields).push_back(std::move(fields));
  if (!isError) {
    remarks += describe(place) + diagnostic.str() + "\n";
    return;
  }
  error += describe(diagnostic) + describeCallers(diagnostic.getLocation());
  for (Diagnostic &note : diagnostic.getNotes())
    error += describe(note);
}

} // namespace tilewright
