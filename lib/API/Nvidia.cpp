#include "API/Pipelines.h"
#include "Dialect/TTG/Ops.h"
#include "Interop/Export.h"
#include "Interop/Import.h"
#include "NVIDIA/Contraction.h"
#include "NVIDIA/GuardMaskedDivisors.h"
#include "NVIDIA/Launch/Variant.h"
#include "NVIDIA/Layout/OptimizeLayouts.h"
#include "Transforms/CarryCursors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tilewright {

/// Imports the job's module, and exports it again if `transform` says that it changed.
static LogicalResult rewriteForTriton(Job &job, function_ref<bool(ModuleOp)> transform) {
  OwningOpRef<ModuleOp> module =
      importTriton(job.source, job.context(), {.keepUnknownProperties = true});
  if (!module)
    return failure();
  if (!transform(*module) && !job.flag("always-export"))
    return success();
  if (failed(verify(*module)))
    return failure();
  job.output = exportTriton(*module);
  return success();
}

static FailureOr<nvidia::IndexOptions> indexOptions(Job &job) {
  nvidia::IndexOptions options{.narrow = job.flag("narrow", true),
                               .reciprocals = job.flag("reciprocals", true),
                               .align = job.flag("align", true),
                               .masks = job.flag("masks", true),
                               .pipelining = job.flag("pipelining", true),
                               .force = job.flag("force-indices")};
  if (job.option("warps", "4").getAsInteger(10, options.warps) || options.warps == 0)
    return job.fail("the option 'warps' must be a positive number");
  for (StringRef number : llvm::split(job.option("opaque"), ','))
    if (!number.empty() && number.getAsInteger(10, options.opaque.emplace_back()))
      return job.fail("the option 'opaque' must be numbers between commas");
  return options;
}

static bool guardDivisors(Job &job, ModuleOp module) {
  job.context().loadDialect<arith::ArithDialect, scf::SCFDialect>();
  return job.flag("guard", true) && nvidia::guardMaskedDivisors(module);
}

LogicalResult askAboutNvidiaLaunches(Job &job) {
  FailureOr<nvidia::IndexOptions> options = indexOptions(job);
  if (failed(options))
    return failure();
  OwningOpRef<ModuleOp> module =
      importTriton(job.source, job.context(), {.keepUnknownProperties = true});
  if (!module)
    return failure();
  guardDivisors(job, *module);
  std::vector<nvidia::Step> steps = nvidia::questionsAbout(*module, *options);
  job.output.assign(reinterpret_cast<const char *>(steps.data()), std::span(steps).size_bytes());
  return success();
}

LogicalResult optimizeNvidiaTtir(Job &job) {
  FailureOr<nvidia::IndexOptions> options = indexOptions(job);
  if (failed(options))
    return failure();
  uint64_t answers = 0;
  bool isVariant = !job.option("answers").empty();
  if (isVariant && job.option("answers").getAsInteger(10, answers))
    return job.fail("the option 'answers' must be a number");
  return rewriteForTriton(job, [&](ModuleOp module) {
    bool guarded = guardDivisors(job, module);
    bool specialized = isVariant ? nvidia::specializeFor(answers, module, *options)
                                 : nvidia::specializeIndices(module, *options);
    // Last, because the range of a remainder is easier to see than that of a cursor. Beside a
    // `dot` the remainder costs nothing, and Triton's pipeline keeps a cursor for each stage.
    bool carried = job.flag("cursors", true) && !nvidia::hasDot(module) &&
                   !nvidia::holdsFoldableSelect(module) && carryCursors(module);
    if (carried)
      emitRemark(module.getBody()->front().getLoc(), "cursors: loops carry their remainders");
    return carried || specialized || guarded;
  });
}

LogicalResult optimizeNvidiaTtgir(Job &job) {
  nvidia::LayoutOptions options{job.flag("conflicts", true),  job.flag("backward", true),
                                job.flag("components", true), job.flag("write-backs", true),
                                job.flag("joint", true),      std::nullopt,
                                job.flag("layouts", true)};
  if (unsigned candidate; !job.option("force").getAsInteger(10, candidate))
    options.force = candidate;
  job.context().loadDialect<ttg::TTGDialect>();
  return rewriteForTriton(
      job, [&](ModuleOp module) { return nvidia::optimizeLayouts(module, options); });
}

} // namespace tilewright
