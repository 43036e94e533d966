#include "Transforms/PipeMarkers.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "Dialect/TW/Ops.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright {

/// The library path of a marker whose one operand is only there to satisfy Triton.
static constexpr StringLiteral kNoOperands = "nullary";

StringRef markedName(Operation *op) {
  auto marker = dyn_cast<tt::ExternElementwiseOp>(op);
  return marker && marker.getSymbol().starts_with("tw.") ? marker.getSymbol() : "";
}

DictionaryAttr markedAttributes(Operation *marker) {
  StringRef text = cast<tt::ExternElementwiseOp>(marker).getLibname();
  auto attributes = dyn_cast_or_null<DictionaryAttr>(parseAttribute(text, marker->getContext()));
  if (!attributes)
    marker->emitError("malformed attributes for '") << markedName(marker) << "'";
  return attributes;
}

SmallVector<Value> markedOperands(Operation *marker) {
  if (cast<tt::ExternElementwiseOp>(marker).getLibpath() == kNoOperands)
    return {};
  SmallVector<Value> operands = marker->getOperands();
  for (Value &operand : operands)
    if (auto disguise = operand.getDefiningOp<UnrealizedConversionCastOp>())
      operand = disguise.getOperand(0);
  // Among tensors, the view that comes first is a splat.
  while (!operands.empty() && isa<RankedTensorType>(operands[0].getType()) &&
         isa_and_nonnull<tt::SplatOp, ttg::ConvertLayoutOp>(operands[0].getDefiningOp()))
    operands[0] = operands[0].getDefiningOp()->getOperand(0);
  return operands;
}

Value createMarker(ImplicitLocOpBuilder &b, StringRef name, DictionaryAttr attributes,
                   ValueRange operands, Type result, bool isPure) {
  SmallVector<Value> sources = operands;
  if (sources.empty())
    sources.push_back(arith::ConstantOp::create(b, b.getI32IntegerAttr(0)));
  if (!result)
    result =
        isa<RankedTensorType>(sources.back().getType()) ? sources.back().getType() : b.getI32Type();
  for (Value &source : sources) {
    Type type = source.getType();
    if (isa<RankedTensorType>(type))
      continue;
    if (auto tensor = dyn_cast<RankedTensorType>(result))
      source = tt::SplatOp::create(b, tensor.clone(type), source);
    else if (!type.isIntOrFloat() && !tt::isScalarPointer(type))
      source = UnrealizedConversionCastOp::create(b, b.getI32Type(), source).getResult(0);
  }
  std::string text;
  llvm::raw_string_ostream(text) << attributes;
  return tt::ExternElementwiseOp::create(
      b, result, sources, text, operands.empty() ? StringRef(kNoOperands) : "", name, isPure);
}

void convertToMarkers(Operation *root) {
  root->walk([](Operation *op) {
    if (!isa_and_nonnull<tw::TWDialect>(op->getDialect()))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Type result = op->getNumResults() == 0 ? Type() : op->getResult(0).getType();
    Value marker = createMarker(b, op->getName().getStringRef(), op->getAttrDictionary(),
                                op->getOperands(), result, isPure(op));
    if (result)
      op->getResult(0).replaceAllUsesWith(marker);
    op->erase();
  });
}

LogicalResult convertFromMarkers(Operation *root) {
  root->getContext()->loadDialect<tw::TWDialect>();
  WalkResult converted = root->walk([](tt::ExternElementwiseOp marker) {
    auto name = RegisteredOperationName::lookup(markedName(marker), marker.getContext());
    if (!name)
      return WalkResult::advance();
    DictionaryAttr attributes = markedAttributes(marker);
    if (!attributes)
      return WalkResult::interrupt();
    bool hasResult = !name->hasTrait<OpTrait::ZeroResults>();
    if (!hasResult && !marker->use_empty())
      return WalkResult(marker.emitError("'") << *name << "' has no result");
    Operation *op = OpBuilder(marker).create(
        marker.getLoc(), name->getIdentifier(), markedOperands(marker),
        hasResult ? TypeRange(marker->getResultTypes()) : TypeRange(), attributes.getValue());
    if (hasResult)
      marker->replaceAllUsesWith(op);
    marker.erase();
    return WalkResult::advance();
  });
  return failure(converted.wasInterrupted());
}

} // namespace tilewright
