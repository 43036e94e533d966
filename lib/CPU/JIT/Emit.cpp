#include "CPU/JIT/Emit.h"

#include "Analysis/Places.h"
#include "Transforms/GuardDivision.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

namespace tilewright {
namespace {

/// Keeps LLVM's errors, on which its default handler would end the process.
struct ErrorCollector : llvm::DiagnosticHandler {
  std::string errors;

  bool handleDiagnostics(const llvm::DiagnosticInfo &diagnostic) override {
    if (diagnostic.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream stream(errors);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      diagnostic.print(printer);
      stream << '\n';
    }
    return true;
  }
};

bool initializeLlvm() {
  // A wide step interleaves the work of several vectors. The scheduler would put them one after
  // another again to save registers, and the processor would wait on each chain of latencies.
  if (llvm::cl::Option *scheduler = llvm::cl::getRegisteredOptions().lookup("enable-misched"))
    scheduler->addOccurrence(0, scheduler->ArgStr, "false");
  Target::registerBackEnds();
  return true;
}

/// Verifies `module`, and then runs `passes` with LLVM's back end for `target`. The functions'
/// attributes choose among its instructions.
llvm::Error withMachine(llvm::Module &module, const Target &target,
                        llvm::function_ref<void(llvm::TargetMachine &)> passes) {
  [[maybe_unused]] static const bool initialized = initializeLlvm();
  auto collector = std::make_unique<ErrorCollector>();
  std::string &errors = collector->errors;
  module.getContext().setDiagnosticHandler(std::move(collector));

  llvm::Triple triple(target.triple);
  const llvm::Target *family = llvm::TargetRegistry::lookupTarget(triple, errors);
  llvm::raw_string_ostream stream(errors);
  if (family && !llvm::verifyModule(module, &stream)) {
    std::unique_ptr<llvm::TargetMachine> machine(
        family->createTargetMachine(triple, "", "", llvm::TargetOptions(), llvm::Reloc::PIC_,
                                    llvm::CodeModel::Small, llvm::CodeGenOptLevel::Aggressive));
    module.setTargetTriple(triple);
    module.setDataLayout(machine->createDataLayout());
    passes(*machine);
  }
  return errors.empty() ? llvm::Error::success() : llvm::createStringError(errors);
}

constexpr char kLevelAttribute[] = "tilewright-level";

void defineConstant(llvm::Module &module, llvm::StringRef name, uint32_t value) {
  llvm::Type *type = llvm::Type::getInt32Ty(module.getContext());
  llvm::GlobalVariable *global = module.getOrInsertGlobal(name, type);
  global->setConstant(true);
  global->setInitializer(llvm::ConstantInt::get(type, value));
}

void runO3(llvm::Module &module, llvm::TargetMachine &machine) {
  // Our loops arrive vectorized and unrolled. Doing either again would only cost compile time.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.LoopUnrolling = false;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3).run(module, modules);
}

/// MLIR's line tables crash on a call site that lacks a line, as those of Triton's constants do.
mlir::Location oneLine(mlir::Location loc) {
  mlir::FileLineColLoc line = userLine(loc);
  return line ? mlir::Location(line) : mlir::UnknownLoc::get(loc.getContext());
}

} // namespace

std::unique_ptr<llvm::Module> translateToLlvm(mlir::ModuleOp module, llvm::LLVMContext &context,
                                              bool lineTables) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  if (lineTables) {
    module.walk([](mlir::Operation *op) { op->setLoc(oneLine(op->getLoc())); });
    mlir::PassManager passes(module.getContext());
    passes.enableVerifier(false);
    passes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass());
    if (mlir::failed(passes.run(module)))
      return nullptr;
  }
  return mlir::translateModuleToLLVMIR(module, context, "kernel", /*disableVerification=*/true);
}

llvm::StringRef tuningCpu(const Target &target) {
  static const llvm::StringRef hostCpu = llvm::sys::getHostCPUName();
  return target.name == Target::host().name ? hostCpu : "generic";
}

llvm::Error optimizeLlvm(llvm::Module &module, const Target &target, llvm::StringRef tunedFor) {
  return withMachine(module, target, [&](llvm::TargetMachine &machine) {
    for (llvm::Function &function : module) {
      if (function.isDeclaration())
        continue;
      target.configureLlvm(function, tunedFor);
      function.addFnAttr(kLevelAttribute, target.name);
      function.setDoesNotThrow();
      guardDivision(function);
    }
    runO3(module, machine);
  });
}

std::optional<Target> targetOf(const llvm::Module &module) {
  for (const llvm::Function &function : module)
    if (function.hasFnAttribute(kLevelAttribute))
      return Target::byName(function.getFnAttribute(kLevelAttribute).getValueAsString());
  return std::nullopt;
}

bool mayWait(const llvm::Module &module) { return module.getFunction("tw_runtime_spin"); }

llvm::Expected<std::string> emitObject(llvm::Module &module) {
  if (mayWait(module))
    defineConstant(module, kMayWaitSymbol, 1);
  std::optional<Target> target = targetOf(module);
  if (target) {
    defineConstant(module, kFeaturesSymbol, target->features);
    if (target->selectInstructions)
      llvm::for_each(module, target->selectInstructions);
  }
  llvm::SmallString<0> object;
  auto emit = [&](llvm::TargetMachine &machine) {
    llvm::raw_svector_ostream stream(object);
    llvm::legacy::PassManager passes;
    if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
      return module.getContext().emitError("LLVM cannot write object files for this system");
    passes.run(module);
  };
  if (llvm::Error error = withMachine(module, target.value_or(Target::host()), emit))
    return std::move(error);
  return std::string(object);
}

} // namespace tilewright
