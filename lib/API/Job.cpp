#include "API/Job.h"

#include "API/Registry.h"
#include "Analysis/Places.h"
#include "Interop/PlainText.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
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

Job::~Job() = default;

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

static std::string describe(FileLineColLoc place) {
  return (place.getFilename().getValue() + ":" + Twine(place.getLine()) + ":" +
          Twine(place.getColumn()) + ": ")
      .str();
}

static std::string describe(Diagnostic &diagnostic) {
  auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  return (place ? describe(place) : "") + diagnostic.str() + "\n";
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
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
    FileLineColLoc place = userLine(diagnostic.getLocation());
    remarks += (place ? describe(place) : "") + diagnostic.str() + "\n";
    return;
  }
  error += describe(diagnostic) + describeCallers(diagnostic.getLocation());
  for (Diagnostic &note : diagnostic.getNotes())
    error += describe(note);
}

} // namespace tilewright
