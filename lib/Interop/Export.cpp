#include "Interop/Export.h"

using namespace mlir;

// Properties that import turned into attributes need no work: a parser that knows them as
// properties takes them back out of the attribute dictionary.
std::string tilewright::exportTriton(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, OpPrintingFlags().printGenericOpForm().enableDebugInfo());
  return text;
}
