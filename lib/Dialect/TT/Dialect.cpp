// The dialect's generated code, its types, and how its functions are inlined.

#include "Dialect/TT/Ops.h"

#include "Dialect/Emitter.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Dialect/TT/Dialect.cpp.inc"
#include "Dialect/TT/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/TT/Types.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/TT/Ops.cpp.inc"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int kGlobalAddressSpace = 1;
/// Triton 3.9 names its address spaces. Name `i` is kept as space `~i`, to be printed as it came.
constexpr std::array<StringRef, 3> kNamedAddressSpaces = {"global", "constant", "descriptor"};

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Operation *, bool) const final { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final { return true; }
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }

  void handleTerminator(Operation *op, Block *continuation) const final {
    if (!isa<ReturnOp>(op))
      return;
    OpBuilder builder(op);
    cf::BranchOp::create(builder, op->getLoc(), continuation, op->getOperands());
    op->erase();
  }

  void handleTerminator(Operation *op, ValueRange callResults) const final {
    for (auto [result, returned] : llvm::zip_equal(callResults, op->getOperands()))
      result.replaceAllUsesWith(returned);
  }
};

} // namespace

void TTDialect::initialize() {
  addTypes<PointerType>();
  addOperations<
#define GET_OP_LIST
#include "Dialect/TT/Ops.cpp.inc"
      >();
  addInterfaces<Inliner>();
  allowUnknownOperations();
  allowUnknownTypes();
}

/// We define no attribute, so all stay opaque.
Attribute TTDialect::parseAttribute(DialectAsmParser &parser, Type type) const {
  return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()), parser.getFullSymbolSpec(),
                         type ? type : NoneType::get(getContext()));
}

Type TTDialect::parseType(DialectAsmParser &parser) const {
  StringRef mnemonic;
  Type type;
  if (generatedTypeParser(parser, &mnemonic, type).has_value())
    return type;
  return Dialect::parseType(parser);
}

void TTDialect::printType(Type type, DialectAsmPrinter &printer) const {
  (void)generatedTypePrinter(type, printer);
}

static ParseResult parseAddressSpace(AsmParser &parser, int &addressSpace) {
  std::string name;
  if (failed(parser.parseOptionalString(&name)))
    return parser.parseInteger(addressSpace);
  const StringRef *known = llvm::find(kNamedAddressSpaces, name);
  if (known == kNamedAddressSpaces.end())
    return parser.emitError(parser.getNameLoc(), "unknown address space '") << name << "'";
  addressSpace = ~static_cast<int>(known - kNamedAddressSpaces.begin());
  return success();
}

Type PointerType::parse(AsmParser &parser) {
  Type pointee;
  int addressSpace = kGlobalAddressSpace;
  if (parser.parseLess() || parser.parseType(pointee) ||
      (succeeded(parser.parseOptionalComma()) && parseAddressSpace(parser, addressSpace)) ||
      parser.parseGreater())
    return {};
  return get(pointee, addressSpace);
}

void PointerType::print(AsmPrinter &printer) const {
  printer << '<' << getPointeeType();
  if (size_t named = ~getAddressSpace(); named < kNamedAddressSpaces.size())
    printer << ", \"" << kNamedAddressSpaces[named] << '"';
  else if (getAddressSpace() != kGlobalAddressSpace)
    printer << ", " << getAddressSpace();
  printer << '>';
}

static bool isScalar(Type type) { return type.isSignlessIntOrFloat() || isScalarPointer(type); }

bool isScalarPointer(Type type) {
  auto pointer = dyn_cast<PointerType>(type);
  return pointer && isScalar(pointer.getPointeeType());
}

bool isBlockPointer(Type type) {
  auto pointer = dyn_cast<PointerType>(type);
  auto block = pointer ? dyn_cast<RankedTensorType>(pointer.getPointeeType()) : nullptr;
  return block && block.hasStaticShape() && isScalar(block.getElementType());
}

bool holdsPointers(Type type) { return isa<PointerType>(getElementTypeOrSelf(type)); }

Type getPointeeType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(getPointeeType(tensor.getElementType()));
  auto pointer = dyn_cast<PointerType>(type);
  return pointer ? pointer.getPointeeType() : type;
}

Type getI1SameShape(Type type) { return withElement(type, IntegerType::get(type.getContext(), 1)); }

Type getBlockBaseType(Type blockPointer) {
  auto pointer = cast<PointerType>(blockPointer);
  return PointerType::get(getElementTypeOrSelf(pointer.getPointeeType()),
                          pointer.getAddressSpace());
}

bool rearrangesLanes(Operation *op) {
  return isa_and_present<BroadcastOp, ExpandDimsOp, ReshapeOp, TransOp>(op);
}

bool isAccess(Operation *op) { return isa<LoadOp, StoreOp, AtomicRMWOp, AtomicCASOp>(op); }

Value maskOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<LoadOp, StoreOp, AtomicRMWOp>([](auto access) { return access.getMask(); })
      .Default(nullptr);
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  auto buildType = [](Builder &builder, ArrayRef<Type> inputs, ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag,
                      std::string &) { return builder.getFunctionType(inputs, results); };
  return function_interface_impl::parseFunctionOp(
      parser, state, /*allowVariadic=*/false, getFunctionTypeAttrName(state.name), buildType,
      getArgAttrsAttrName(state.name), getResAttrsAttrName(state.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(printer, *this, /*isVariadic=*/false,
                                           getFunctionTypeAttrName(), getArgAttrsAttrName(),
                                           getResAttrsAttrName());
}

void LoadOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  effects.emplace_back(MemoryEffects::Read::get());
  // A write keeps a volatile load from being merged, moved or dropped.
  if (getIsVolatile())
    effects.emplace_back(MemoryEffects::Write::get());
}

void ExpandDimsOp::build(OpBuilder &builder, OperationState &state, Value src, uint32_t axis) {
  auto type = cast<RankedTensorType>(src.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape.insert(shape.begin() + axis, 1);
  build(builder, state, RankedTensorType::get(shape, type.getElementType()), src, axis);
}

} // namespace tilewright::tt
