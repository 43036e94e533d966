#include "API/Pipelines.h"
#include "CPU/Math/ExpandMath.h"
#include "Dialect/TW/Ops.h"
#include "Interop/Import.h"
#include "ToLinalg/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {

/// Upstream has no operation for these, or in the case of 8-bit floats no lowering.
static bool needsExpansion(Operation *op) {
  auto isByteFloat = [](Type type) { return type.isFloat(8); };
  return isa<tw::ConvertOp, tw::MathOp>(op) ||
         (op->getNumRegions() == 0 && (llvm::any_of(op->getOperandTypes(), isByteFloat) ||
                                       llvm::any_of(op->getResultTypes(), isByteFloat)));
}

/// Refuses what the conversion passes over, such as a nested module or a tensor with a layout.
static LogicalResult verifyUpstream(ModuleOp module) {
  auto isOurs = [](Dialect &dialect) {
    return llvm::is_contained({"tt", "ttg", "tw"}, dialect.getNamespace());
  };
  Operation *current = nullptr;
  auto refuse = [&](auto culprit) -> WalkResult {
    return emitError(current->getLoc()) << "cannot export " << culprit << " to upstream MLIR";
  };
  AttrTypeWalker parts;
  parts.addWalk([&](Attribute part) {
    return isa<OpaqueAttr>(part) || isOurs(part.getDialect()) ? refuse(part)
                                                              : WalkResult::advance();
  });
  parts.addWalk([&](Type part) {
    return isa<OpaqueType>(part) || isOurs(part.getDialect()) ? refuse(part)
                                                              : WalkResult::advance();
  });
  WalkResult result = module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    current = op;
    if (!op->isRegistered() || isOurs(*op->getDialect()))
      return refuse("'" + op->getName().getStringRef() + "'");
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(types, block.getArgumentTypes());
    WalkResult inTypes = parts.walk(TupleType::get(op->getContext(), types));
    return inTypes.wasInterrupted() ? inTypes : parts.walk(op->getAttrDictionary());
  });
  return failure(result.wasInterrupted());
}

LogicalResult exportLinalg(Job &job) {
  OwningOpRef<ModuleOp> module =
      importTriton(job.source, job.context(), {}, job.option("name", "<triton>"));
  PassManager convert(&job.context());
  convert.addPass(createTritonToLinalgPass());
  if (!module || failed(convert.run(*module)))
    return failure();

  job.context().loadAllAvailableDialects();
  SmallVector<Operation *> remaining;
  module->walk([&](Operation *op) {
    if (needsExpansion(op))
      remaining.push_back(op);
  });
  for (Operation *op : remaining)
    if (failed(expandMath(op, *Target::byName("baseline"))))
      return failure();

  PassManager tidy(&job.context());
  tidy.addPass(createCanonicalizerPass());
  tidy.addPass(createCSEPass());
  if (failed(tidy.run(*module)))
    return failure();
  // Triton's hints, such as `tt.num_stages`.
  module->walk([](Operation *op) {
    for (NamedAttribute attribute : op->getDiscardableAttrDictionary())
      if (attribute.getName().getValue().starts_with("tt"))
        op->removeAttr(attribute.getName());
  });
  if (failed(verifyUpstream(*module)))
    return failure();
  llvm::raw_string_ostream(job.output) << *module << '\n';
  return success();
}

} // namespace tilewright
