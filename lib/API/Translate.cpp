#include "API/Pipelines.h"
#include "API/Recovery.h"
#include "CPU/Check/InsertChecks.h"
#include "Interop/Export.h"
#include "Interop/Import.h"
#include "Transforms/Transforms.h"
#include "tilewright/tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace tilewright;

using Pipeline = mlir::LogicalResult (*)(Job &);

/// For a file that Triton's parser reads before ours.
static mlir::LogicalResult copySource(Job &job) {
  job.output = job.source;
  return mlir::success();
}

/// For Triton's rewrite of tensor descriptors, which cannot pass one along a branch, and leaves
/// nothing of them to check. Option: checks.
static mlir::LogicalResult prepareDescriptors(Job &job) {
  job.context()
      .loadDialect<mlir::arith::ArithDialect, mlir::scf::SCFDialect, mlir::ub::UBDialect>();
  auto module = importTriton(job.source, job.context(), {.keepUnknownProperties = true});
  if (!module || mlir::failed(structureBranches(*module)))
    return mlir::failure();
  if (job.flag("checks"))
    checkDescriptors(*module);
  job.output = exportTriton(*module);
  return mlir::success();
}

static Pipeline findPipeline(llvm::StringRef name) {
  return llvm::StringSwitch<Pipeline>(name)
      .Case("cpu-llvm", compileCpuToLlvm)
      .Case("cpu-object", compileCpuToObject)
      .Case("cpu-archive", compileCpuToArchive)
      .Case("nvidia-split-pipes", splitNvidiaPipes)
      .Case("nvidia-join-pipes", joinNvidiaPipes)
      .Case("cpu-explain", explainCpu)
      .Case("cpu-target", describeCpuTarget)
      .Case("linalg", exportLinalg)
      .Case("guard-divrem", guardLlvmDivisions)
      .Case("nvidia-questions", deriveNvidiaGuards)
      .Case("nvidia-sums", describeNvidiaSums)
      .Case("nvidia-kernel", describeNvidiaKernel)
      .Case("nvidia-probe", probeNvidiaKernel)
      .Case("nvidia-dependent-launch", allowNvidiaDependentLaunch)
      .Case("nvidia-ptx", finishNvidiaPtx)
      .Case("nvidia-target", describeNvidiaTarget)
      .Case("nvidia-ttir", optimizeNvidiaTtir)
      .Case("nvidia-ttgir", optimizeNvidiaTtgir)
      .Case("plain-text", copySource)
      .Case("structured-ttir", prepareDescriptors)
      .Default(nullptr);
}

tw_result *tw_translate(const char *pipeline, const char *source, size_t size,
                        const char *const *options) {
  auto *result = new tw_result;
  Pipeline run = findPipeline(pipeline);
  if (!run) {
    result->error = "there is no pipeline named '" + std::string(pipeline) + "'";
    return result;
  }
  llvm::Error crash = runRecoverably([&] {
    Job job(llvm::StringRef(source, size), options);
    *result = job.finish(run(job));
  });
  if (crash)
    result->error = toString(std::move(crash));
  return result;
}

const char *tw_result_error(const tw_result *result) {
  return result->error.empty() ? nullptr : result->error.c_str();
}

const char *tw_result_output(const tw_result *result, size_t *size) {
  *size = result->output.size();
  return result->output.c_str();
}

const char *tw_result_remarks(const tw_result *result) { return result->remarks.c_str(); }

/// For our Python package. It is no part of the C API.
extern "C" TW_API const char *tw_result_json(const tw_result *result) {
  return result->json.c_str();
}

void tw_result_free(tw_result *result) { delete result; }
