#include "GPU/Target/TritonOps.h"

#include "Dialect/TT/Ops.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace tilewright::nvidia {

Operation *createForeign(Emitter &b, StringRef name, ValueRange operands, TypeRange results,
                         ArrayRef<NamedAttribute> attributes) {
  OperationState state(b.getLoc(), name, operands, results, attributes);
  return static_cast<OpBuilder &>(b).create(state);
}

int64_t propertyOf(Operation *op, StringRef name) {
  auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
  auto value = properties ? properties.getAs<IntegerAttr>(name) : nullptr;
  return value ? static_cast<int64_t>(value.getValue().getZExtValue()) : 0;
}

void setProperty(Operation *op, StringRef name, Attribute value) {
  NamedAttrList properties(dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute()));
  properties.set(name, value);
  (void)op->setPropertiesFromAttribute(properties.getDictionary(op->getContext()),
                                       [&] { return op->emitError(); });
}

static StringRef registerClass(Type type) {
  unsigned bits = elementBits(type);
  return bits == 1 ? "b" : bits == 16 ? "h" : bits == 64 ? "l" : "r";
}

Value runPtx(Emitter &b, const Twine &code, ValueRange operands, Type result) {
  result = result ? result : b.getI32Type();
  std::string constraints = ("=" + registerClass(result)).str();
  for (Type type : operands.getTypes())
    constraints += ("," + registerClass(type)).str();
  return tt::ElementwiseInlineAsmOp::create(b, TypeRange(result), ("{ " + code + " }").str(),
                                            constraints, /*pure=*/false, /*packed_element=*/1,
                                            operands)
      ->getResult(0);
}

Value moveInPtx(Emitter &b, Value value) {
  unsigned bits = elementBits(value.getType());
  std::string kind = bits == 1 ? "pred" : "b" + std::to_string(bits);
  Value moved = runPtx(b, "mov." + kind + " $0, $1;", value, value.getType());
  moved.getDefiningOp<tt::ElementwiseInlineAsmOp>().setPure(true);
  return moved;
}

Value mapWithPtx(Emitter &b, StringRef code, Value block, int64_t count) {
  SmallVector<StringRef> constraints(count, "=r");
  constraints.append(count, "r");
  return tt::ElementwiseInlineAsmOp::create(b, TypeRange(block.getType()), code,
                                            llvm::join(constraints, ","), /*pure=*/true, count,
                                            block)
      ->getResult(0);
}

int64_t warpsOfModule(Operation *op) {
  Operation *module = isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>();
  auto warps = module->getAttrOfType<IntegerAttr>("ttg.num-warps");
  return warps ? warps.getInt() : 0;
}

int64_t elementsPerThread(Value block) {
  int64_t warps = warpsOfModule(block.getParentRegion()->getParentOp());
  auto type = dyn_cast<RankedTensorType>(block.getType());
  return type && warps > 0 ? type.getNumElements() / 32 / warps : 0;
}

void syncWarps(Emitter &b) { createForeign(b, "gpu.barrier"); }

void fenceAsyncProxy(Emitter &b) {
  createForeign(b, "ttng.fence_async_shared", {}, {}, {{"bCluster", b.getBoolAttr(false)}});
}

} // namespace tilewright::nvidia
