#include "Interop/PlainText.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <cstring>

std::string tilewright::plainText(llvm::StringRef contents) {
  if (mlir::isBytecode({contents, ""}))
    return contents.str();
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark({contents.data(), contents.size()})) {
    std::vector<llvm::UTF16> aligned(contents.size() / sizeof(llvm::UTF16));
    std::memcpy(aligned.data(), contents.data(), aligned.size() * sizeof(llvm::UTF16));
    if (llvm::convertUTF16ToUTF8String(aligned, converted))
      contents = converted;
  }
  contents.consume_front("\xEF\xBB\xBF");

  std::string text;
  text.reserve(contents.size());
  for (size_t end = 0; (end = contents.find('\r')) != llvm::StringRef::npos;) {
    text.append(contents.take_front(end)).push_back('\n');
    contents = contents.drop_front(end + 1);
    contents.consume_front("\n");
  }
  return text.append(contents);
}
