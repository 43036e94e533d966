#include "API/Pipelines.h"
#include "CPU/JIT/Archive.h"
#include "CPU/JIT/Emit.h"
#include "CPU/Pipeline.h"
#include "Dialect/TW/Attributes.h"
#include "Interop/Import.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

using namespace mlir;

namespace tilewright {

/// The job's `cpu` option may name any level. The environment may only lower this machine's.
static FailureOr<Target> selectTarget(Job &job) {
  const Target &host = Target::host();
  const char *variable = std::getenv("TILEWRIGHT_CPU");
  StringRef given = job.option("cpu");
  StringRef name = !given.empty() ? given : variable && *variable ? variable : host.name;
  std::optional<Target> target = Target::byName(name);
  if (!target)
    return job.fail("'" + name + "' is not a value of TILEWRIGHT_CPU: use " + Target::listNames());
  if (given.empty() && !Target::hostHas(target->features))
    return job.fail("TILEWRIGHT_CPU is " + name + ", but this processor runs at most " + host.name);
  return *target;
}

/// Lets the kernel's own products and sums fuse, as Triton's `enable_fp_fusion` does on a GPU.
/// Arithmetic that our passes add later keeps its roundings.
static void allowContraction(ModuleOp module) {
  module.walk([&](arith::ArithFastMathInterface op) {
    if (isa<arith::MulFOp, arith::AddFOp, arith::SubFOp>(op))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(op.getContext(), arith::FastMathFlags::contract));
  });
}

/// A kernel may be called `exp` or `memset`, and must not become the function that its code calls.
static void prefixEntry(ModuleOp module) {
  for (auto function : module.getOps<FunctionOpInterface>())
    if (function.isPublic() && !isa<LLVM::LLVMFuncOp>(function))
      function.setName(("kernel_" + function.getName()).str());
}

/// Removes what would tie the code to this machine: the folders in its paths, and its cache size.
static void makePortable(ModuleOp module) {
  module->setAttr(tw::kCacheBytes, Builder(module).getI64IntegerAttr(Target::kUsualCacheBytes));
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FileLineColRange place) -> Attribute {
    return FileLineColLoc::get(module.getContext(), llvm::sys::path::filename(place.getFilename()),
                               place.getStartLine(), place.getStartColumn());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/true);
}

namespace {

/// Verifies after each pass on the module, and so only once after a row of passes on its kernel.
/// Verifying after each of those would slow every compilation down. `tilewright-opt` does it.
struct ModuleVerifier : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *op) override {
    if (isa<ModuleOp>(op) && failed(verify(op)))
      signalPassFailure(pass);
  }
};

} // namespace

static LogicalResult lowerToLlvmDialect(Job &job, ModuleOp module, const Target &target) {
  prefixEntry(module);
  if (job.flag("portable"))
    makePortable(module);
  if (job.flag("fp-fusion", true))
    allowContraction(module);
  PassManager passes(&job.context());
  passes.enableVerifier(false);
  passes.addInstrumentation(std::make_unique<ModuleVerifier>());
  if (job.flag("dump"))
    passes.enableIRPrinting([](Pass *, Operation *) { return false; });
  unsigned checks = 0;
  if (job.option("checks", "0").getAsInteger(10, checks))
    return job.fail("the option 'checks' must be a number");
  buildCpuPipeline(passes, target, checks);
  return passes.run(module);
}

LogicalResult compileCpuToLlvm(Job &job) {
  FailureOr<Target> target = selectTarget(job);
  auto module = failed(target) ? nullptr : importTriton(job.source, job.context());
  if (!module || failed(lowerToLlvmDialect(job, *module, *target)))
    return failure();

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateToLlvm(*module, context, job.flag("line-tables", true));
  StringRef tunedFor = job.flag("portable") ? "generic" : tuningCpu(*target);
  if (!translated || failed(job.check(optimizeLlvm(*translated, *target, tunedFor))))
    return failure();
  llvm::raw_string_ostream(job.output) << *translated;
  return success();
}

LogicalResult compileCpuToObject(Job &job) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = job.readLlvm(context);
  return module ? job.check(emitObject(*module).moveInto(job.output)) : failure();
}

LogicalResult compileCpuToArchive(Job &job) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = job.readLlvm(context);
  StringRef library = job.option("library", "kernel");
  std::string object;
  if (!module || failed(job.check(addLaunchFunction(*module, library, job.option("parameters")))) ||
      failed(job.check(emitObject(*module).moveInto(object))))
    return failure();
  return job.check(makeArchive(object, library).moveInto(job.output));
}

LogicalResult explainCpu(Job &job) {
  FailureOr<Target> target = selectTarget(job);
  auto module = failed(target) ? nullptr : importTriton(job.source, job.context());
  return module ? explainForCpu(*module, *target) : failure();
}

LogicalResult describeCpuTarget(Job &job) {
  FailureOr<Target> target = selectTarget(job);
  if (failed(target))
    return failure();
  job.output = (target->name + " " + tuningCpu(*target)).str();
  return success();
}

} // namespace tilewright
