#include "API/Pipelines.h"
#include "GPU/Pipeline.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Tune/Candidates.h"
#include "GPU/Tune/Probe.h"
#include "GPU/Tune/Sums.h"
#include "GPU/Variant.h"
#include "GPU/Workarounds/Workarounds.h"
#include "Interop/Export.h"
#include "Interop/Import.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace tilewright {

static constexpr StringLiteral kModuleSeparator = "\n// -----\n";

static FailureOr<GpuOptions> gpuOptions(Job &job) {
  GpuOptions options{job.flag("guard", true),
                     job.flag("cursors", true),
                     job.flag("pipes"),
                     job.flag("force-pipes"),
                     {},
                     {.force = job.flag("force-indices"),
                      .narrow = job.flag("narrow", true),
                      .reciprocals = job.flag("reciprocals", true),
                      .align = job.flag("align", true),
                      .masks = job.flag("masks", true),
                      .pipelining = job.flag("pipelining", true),
                      .schedule = job.flag("schedule", true) && job.option("blocks", "1") == "1",
                      .opaque = {},
                      .ahead = job.flag("ahead"),
                      .candidate = job.flag("candidate"),
                      // Odd sizes would run with the registers and shared memory of even ones.
                      .alignedVersion = job.flag("force-indices")},
                     {job.flag("conflicts", true), job.flag("backward", true),
                      job.flag("components", true), job.flag("write-backs", true),
                      job.flag("joint", true)}};
  auto read = [&](StringRef key, auto &number) {
    return job.option(key).empty() || !job.option(key).getAsInteger(10, number) ||
           succeeded(job.fail("the option '" + key + "' must be a number"));
  };
  SpecializeIndicesOptions &specialize = options.specialize;
  if (job.option("warps", "4").getAsInteger(10, specialize.warps) || specialize.warps == 0)
    return job.fail("the option 'warps' must be a positive number");
  for (StringRef number : llvm::split(job.option("opaque"), ','))
    if (!number.empty() && number.getAsInteger(10, specialize.opaque.emplace_back()))
      return job.fail("the option 'opaque' must be numbers between commas");
  if (!read("answers", specialize.answers) || !read("capability", specialize.capability) ||
      !read("stages", specialize.stages) || !read("force", options.layouts.force) ||
      !read("triton", options.pipes.triton))
    return failure();
  for (StringRef constant : llvm::split(job.option("constants"), ','))
    if (!constant.empty())
      options.folding.constants.push_back(constant.str());
  options.layouts.triton = options.pipes.triton;
  options.sums.types = job.option("sums").str();
  options.products.registers = job.flag("await-registers");
  bool isTimed = nvidia::Architecture::of(specialize.capability).isTimed;
  options.layouts.choose = job.flag("layouts", isTimed);
  return options;
}

/// Runs a pipeline on the job's module, and gives it to `finish`. Any further modules of the source
/// are nested in the first.
static LogicalResult
runGpuPipeline(Job &job, void (*build)(OpPassManager &, const GpuOptions &),
               function_ref<LogicalResult(ModuleOp, const GpuOptions &, bool hasChanged)> finish) {
  FailureOr<GpuOptions> options = gpuOptions(job);
  if (failed(options))
    return failure();
  OwningOpRef<ModuleOp> module;
  StringRef source = job.source;
  SmallVector<StringRef> texts{source};
  if (build == buildTtgirPipelineForPipes)
    texts.assign(llvm::to_vector(llvm::split(source, kModuleSeparator)));
  for (StringRef text : texts) {
    auto part = importTriton(text.str(), job.context(), {.keepUnknownProperties = true});
    if (!part)
      return failure();
    if (module)
      module->push_back(part.release());
    else
      module = std::move(part);
  }
  OperationFingerPrint before(*module);
  PassManager passes(&job.context());
  passes.enableVerifier(false);
  build(passes, *options);
  if (failed(passes.run(*module)))
    return failure();
  return finish(*module, *options, before != OperationFingerPrint(*module));
}

/// The output stays empty if nothing has changed.
static LogicalResult rewriteForTriton(Job &job,
                                      void (*build)(OpPassManager &, const GpuOptions &)) {
  return runGpuPipeline(job, build, [&](ModuleOp module, const GpuOptions &, bool hasChanged) {
    if (!hasChanged && !job.flag("always-export"))
      return success();
    if (failed(verify(module)))
      return failure();
    std::string workers;
    if (build == buildTtirPipelineForPipes)
      for (ModuleOp worker : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
        worker->remove();
        workers += kModuleSeparator.str() + exportTriton(*OwningOpRef(worker));
      }
    job.output = exportTriton(module) + workers;
    return success();
  });
}

LogicalResult optimizeNvidiaTtir(Job &job) { return rewriteForTriton(job, buildTtirPipeline); }
LogicalResult optimizeNvidiaTtgir(Job &job) { return rewriteForTriton(job, buildTtgirPipeline); }
LogicalResult allowNvidiaDependentLaunch(Job &job) {
  return rewriteForTriton(job, buildDependentLaunchPipeline);
}
LogicalResult splitNvidiaPipes(Job &job) {
  return rewriteForTriton(job, buildTtirPipelineForPipes);
}
LogicalResult joinNvidiaPipes(Job &job) {
  return rewriteForTriton(job, buildTtgirPipelineForPipes);
}

LogicalResult finishNvidiaPtx(Job &job) {
  FailureOr<GpuOptions> options = gpuOptions(job);
  if (failed(options))
    return failure();
  job.output = job.source;
  if (job.flag("split-additions", true))
    job.output = nvidia::splitPackedAdditions(job.output);
  if (specializeOptions(options->specialize).schedule)
    job.output = nvidia::prefetchWholeLines(job.output);
  return success();
}

LogicalResult deriveNvidiaGuards(Job &job) {
  return runGpuPipeline(
      job, addTtirPreparation, [&](ModuleOp module, const GpuOptions &options, bool) {
        auto steps = nvidia::guardProgramOf(module, specializeOptions(options.specialize));
        job.output.assign(reinterpret_cast<const char *>(steps.data()),
                          std::span(steps).size_bytes());
        return success();
      });
}

static LogicalResult withOnlyKernel(Job &job, function_ref<LogicalResult(tt::FuncOp)> use) {
  return runGpuPipeline(job, addTtirPreparation, [&](ModuleOp module, const GpuOptions &, bool) {
    auto kernels = llvm::filter_to_vector(module.getOps<tt::FuncOp>(), nvidia::isKernel);
    if (kernels.size() != 1)
      return job.fail("the module must hold one kernel");
    return use(kernels[0]);
  });
}

LogicalResult describeNvidiaKernel(Job &job) {
  return withOnlyKernel(job, [&](tt::FuncOp kernel) {
    job.output = llvm::formatv("{0}", llvm::json::Value(nvidia::describeForTuning(kernel)));
    return success();
  });
}

LogicalResult probeNvidiaKernel(Job &job) {
  uint64_t report = 0;
  if (job.option("report").getAsInteger(10, report))
    return job.fail("the option 'report' must be an address");
  std::map<unsigned, nvidia::Allocation> allocations;
  for (StringRef text : llvm::split(job.option("allocations"), ',')) {
    SmallVector<uint64_t> fields;
    for (StringRef field : llvm::split(text, ':'))
      if (uint64_t number = 0; !field.getAsInteger(10, number))
        fields.push_back(number);
    if (fields.size() == 4)
      allocations[fields[0]] = {fields[1], fields[2], fields[3] != 0};
    else if (!text.empty())
      return job.fail("this is no allocation: " + text);
  }
  return withOnlyKernel(job, [&](tt::FuncOp kernel) {
    nvidia::probeAccesses(kernel, allocations, report);
    if (failed(verify(kernel)))
      return failure();
    job.output = exportTriton(kernel->getParentOfType<ModuleOp>());
    return success();
  });
}

LogicalResult describeNvidiaSums(Job &job) {
  return runGpuPipeline(
      job, [](OpPassManager &, const GpuOptions &) {},
      [&](ModuleOp module, const GpuOptions &, bool) {
        job.output = nvidia::layoutsOfSums(module);
        return success();
      });
}

LogicalResult describeNvidiaTarget(Job &job) {
  FailureOr<GpuOptions> options = gpuOptions(job);
  if (failed(options))
    return failure();
  const auto &gpu = nvidia::Architecture::of(options->specialize.capability);
  job.output = llvm::formatv(
      "{0}", llvm::json::Value(llvm::json::Object{{"shared_bytes", gpu.sharedBytes},
                                                  {"multiprocessors", gpu.multiprocessors},
                                                  {"dependent_launch", gpu.hasDependentLaunch},
                                                  {"timed", gpu.isTimed}}));
  return success();
}

} // namespace tilewright
