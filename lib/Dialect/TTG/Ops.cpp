#include "Dialect/TTG/Ops.h"

#include "mlir/IR/DialectImplementation.h"

#include "Dialect/TTG/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "Dialect/TTG/Ops.cpp.inc"

using namespace mlir;

namespace tilewright::ttg {
namespace {

/// Prints each encoding once, under the name of its kind: `#blocked`, `#slice`.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const final {
    auto opaque = dyn_cast<OpaqueAttr>(attribute);
    if (!opaque || opaque.getDialectNamespace() != TTGDialect::getDialectNamespace())
      return AliasResult::NoAlias;
    stream << opaque.getAttrData().split('<').first;
    return AliasResult::FinalAlias;
  }
};

} // namespace

void TTGDialect::initialize() {
  addOperations<ConvertLayoutOp>();
  addInterfaces<Aliases>();
  allowUnknownOperations();
  allowUnknownTypes();
}

Attribute TTGDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()), parser.getFullSymbolSpec(),
                         NoneType::get(getContext()));
}

} // namespace tilewright::ttg
