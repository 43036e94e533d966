#include "API/Pipelines.h"
#include "Dialect/TTG/Ops.h"
#include "Dialect/TW/Ops.h"
#include "Interop/Export.h"
#include "Interop/Import.h"
#include "NVIDIA/GuardMaskedDivisors.h"
#include "NVIDIA/Pipes/Hopper.h"
#include "NVIDIA/Pipes/Partitions.h"
#include "Transforms/CarryCursors.h"
#include "Transforms/ImportPipes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilewright {

static constexpr StringLiteral kModuleSeparator = "\n// -----\n";

static OwningOpRef<ModuleOp> import(Job &job, StringRef text) {
  job.context()
      .loadDialect<arith::ArithDialect, scf::SCFDialect, ub::UBDialect, ttg::TTGDialect,
                   tw::TWDialect>();
  return importTriton(text.str(), job.context(), {.keepUnknownProperties = true});
}

static tt::FuncOp kernelOf(Job &job, ModuleOp module) {
  auto functions = module.getOps<tt::FuncOp>();
  if (llvm::hasSingleElement(functions) && (*functions.begin()).getBody().hasOneBlock())
    return *functions.begin();
  (void)job.fail("expected one kernel that uses tilewright.tle");
  return nullptr;
}

LogicalResult splitNvidiaPipes(Job &job) {
  OwningOpRef<ModuleOp> module = import(job, job.source);
  if (!module || failed(importPipes(*module)))
    return failure();
  tt::FuncOp kernel = kernelOf(job, *module);
  if (!kernel)
    return failure();
  nvidia::guardMaskedDivisors(*module);
  if (job.flag("cursors", true))
    carryCursors(kernel);
  if (failed(nvidia::selectAccesses(kernel)))
    return failure();
  auto workers = nvidia::splitWorkers(kernel);
  if (failed(workers))
    return failure();
  job.output = exportTriton(*module);
  for (OwningOpRef<ModuleOp> &worker : *workers)
    job.output += kModuleSeparator.str() + exportTriton(*worker);
  return success();
}

LogicalResult joinNvidiaPipes(Job &job) {
  SmallVector<OwningOpRef<ModuleOp>> modules;
  SmallVector<tt::FuncOp> functions;
  for (StringRef text : llvm::split(job.source, kModuleSeparator))
    if (!modules.emplace_back(import(job, text)) ||
        !functions.emplace_back(kernelOf(job, *modules.back())))
      return failure();
  tt::FuncOp kernel = functions.front();
  if (failed(nvidia::joinWorkers(kernel, ArrayRef(functions).drop_front())) ||
      failed(nvidia::lowerPipesToHopper(kernel)))
    return failure();
  job.output = exportTriton(kernel->getParentOfType<ModuleOp>());
  return success();
}

} // namespace tilewright
