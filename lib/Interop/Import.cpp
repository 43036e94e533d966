#include "Interop/Import.h"

#include "Interop/Limits.h"
#include "Interop/NewerOperations.h"
#include "Interop/Normalize.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tilewright {

/// Whether a property only promises something or tunes speed, so that ignoring it is right.
static bool isHarmless(StringRef property) {
  return llvm::is_contained(
      {"isExact", "nonNeg", "overflowFlags", "fastmath", "op_bundle_tags", "cachePolicy"},
      property);
}

static LogicalResult refuseUnknownProperties(ModuleOp module, ArrayRef<LiftedProperty> lifted) {
  auto visit = [&](Operation *op) {
    for (const LiftedProperty &property : lifted) {
      if (op->getName().getStringRef() != property.operation ||
          !op->removeDiscardableAttr(property.name) || isHarmless(property.name))
        continue;
      op->emitOpError("has the unknown property '") << property.name << "'";
      return WalkResult::interrupt();
    }
    return WalkResult::advance();
  };
  return failure(!lifted.empty() && module->walk(visit).wasInterrupted());
}

OwningOpRef<ModuleOp> importTriton(StringRef text, MLIRContext &context, ImportOptions options,
                                   StringRef name) {
  if (failed(checkTextLimits(text, name, context)))
    return nullptr;
  context.allowUnregisteredDialects();
  NormalizedText normalized = normalizeTritonText(text, context);
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  auto module = parseSourceString<ModuleOp>(normalized.text, config, name);
  if (!module || failed(checkShapeLimits(*module)))
    return nullptr;

  // An attribute without a dialect makes a module invalid, and so makes Triton print generic form.
  for (NamedAttribute attribute : llvm::to_vector((*module)->getDiscardableAttrs()))
    if (!attribute.getName().strref().contains('.'))
      (*module)->removeDiscardableAttr(attribute.getName());

  if (!options.keepUnknownProperties && failed(refuseUnknownProperties(*module, normalized.lifted)))
    return nullptr;
  if (failed(verify(*module)))
    return nullptr;
  if (!options.keepUnknownProperties && expandNewerOperations(*module))
    return succeeded(verify(*module)) ? std::move(module) : nullptr;
  return module;
}

} // namespace tilewright
