#include "API/Pipelines.h"
#include "Dialect/TTG/Ops.h"
#include "Interop/Export.h"
#include "Interop/Import.h"
#include "NVIDIA/GuardMaskedDivisors.h"
#include "NVIDIA/Index/SpecializeIndices.h"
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

LogicalResult optimizeNvidiaTtir(Job &job) {
  nvidia::IndexOptions options{.narrow = job.flag("narrow", true),
                               .reciprocals = job.flag("reciprocals", true),
                               .align = job.flag("align", true),
                               .force = job.flag("force-narrow")};
  if (job.option("warps", "4").getAsInteger(10, options.warps) || options.warps == 0)
    return job.fail("the option 'warps' must be a positive number");
  job.context().loadDialect<arith::ArithDialect, scf::SCFDialect>();
  return rewriteForTriton(job, [&](ModuleOp module) {
    bool guarded = job.flag("guard", true) && nvidia::guardMaskedDivisors(module);
    bool specialized = nvidia::specializeIndices(module, options);
    // Last, because the range of a remainder is easier to see than that of a cursor.
    return (job.flag("cursors", true) && carryCursors(module)) || specialized || guarded;
  });
}

LogicalResult optimizeNvidiaTtgir(Job &job) {
  nvidia::LayoutOptions options{job.flag("conflicts", true),  job.flag("backward", true),
                                job.flag("components", true), job.flag("write-backs", true),
                                job.flag("joint", true),      std::nullopt};
  if (unsigned candidate; !job.option("force").getAsInteger(10, candidate))
    options.force = candidate;
  job.context().loadDialect<ttg::TTGDialect>();
  return rewriteForTriton(job, [&](ModuleOp module) {
    return job.flag("layouts", true) && nvidia::optimizeLayouts(module, options);
  });
}

} // namespace tilewright
