#include "Dialect/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"

using namespace mlir;
namespace json = llvm::json;

Diagnostic &tilewright::operator<<(Diagnostic &diagnostic, const Field &field) {
  // Metadata can hold only attributes and numbers, so a field waits there as JSON.
  std::string pair = llvm::formatv("{0}", json::Value(json::Array{field.key, field.value}));
  diagnostic.getMetadata().emplace_back(
      StringAttr::get(diagnostic.getLocation().getContext(), pair));
  return diagnostic;
}

json::Object tilewright::fieldsOf(Diagnostic &diagnostic) {
  json::Object fields{{"text", json::fixUTF8(diagnostic.str())}};
  for (const DiagnosticArgument &stored : diagnostic.getMetadata()) {
    json::Value pair = cantFail(json::parse(cast<StringAttr>(stored.getAsAttribute())));
    fields[pair.getAsArray()->front().getAsString()->str()] = pair.getAsArray()->back();
  }
  return fields;
}
