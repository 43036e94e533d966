#include "Interop/Import.h"

#include "Dialect/TT/Ops.h"
#include "Interop/Limits.h"
#include "Interop/NewerOperations.h"
#include "Interop/Normalize.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tilewright {

/// Whether a property only promises something or tunes speed, so that ignoring it is right.
static bool isHarmless(StringRef property) {
  return llvm::is_contained(
      {"isExact", "nonNeg", "overflowFlags", "fastmath", "op_bundle_tags", "cachePolicy"},
      property);
}

/// Triton 3.9 keeps the modifier in a policy. It tells which loads may poll another program.
static void adoptCacheModifier(tt::LoadOp load) {
  auto policy = load->getAttrOfType<OpaqueAttr>("cachePolicy");
  if (!policy)
    return;
  StringRef name = policy.getAttrData().split("cache_modifier = ").second.take_while(llvm::isAlpha);
  load.setCache(tt::symbolizeCacheModifier(name).value_or(load.getCache()));
}

static LogicalResult refuseUnknownProperties(ModuleOp module, ArrayRef<LiftedProperty> lifted) {
  auto visit = [&](Operation *op) {
    if (auto load = dyn_cast<tt::LoadOp>(op))
      adoptCacheModifier(load);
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
