// libFuzzer's way into the importer. It bypasses the C API, which would turn a crash into an error.

#include "API/Job.h"
#include "Interop/Import.h"
#include "Interop/PlainText.h"
#include "Interop/Tokens.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <random>

using namespace tilewright;
using llvm::StringRef;

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // Bytecode goes straight to MLIR's own reader, which trusts it.
  if (mlir::isBytecode({StringRef(data, size), ""}))
    return -1;
  // Loading dialects takes longer than most inputs, so a context serves several.
  static std::unique_ptr<Job> job;
  if (static unsigned inputs = 0; inputs++ % 64 == 0)
    job = std::make_unique<Job>("", nullptr);
  job->error.clear();
  // As for the GPU, or as for the CPU.
  ImportOptions options{.keepUnknownProperties = size % 2 == 0};
  if (!importTriton(plainText({data, size}), job->context(), options) && job->error.empty())
    llvm::report_fatal_error("the importer failed without saying why");
  return 0;
}

/// Changed bytes rarely get past the parser. So most changes put one value, number, type or
/// bracketed group in the place of another that starts alike, which reaches the verifiers.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  StringRef text(data, size);
  std::vector<StringRef> pieces;
  for (StringRef rest = text; !rest.empty(); rest = rest.drop_front(firstToken(rest).size()))
    if (!llvm::isSpace(rest.front()))
      pieces.push_back(firstGroup(rest));
  if (pieces.empty() || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, capacity);

  StringRef old = pieces[random() % pieces.size()];
  auto kind = [](StringRef piece) { return llvm::isDigit(piece.front()) ? '0' : piece.front(); };
  std::erase_if(pieces, [&](StringRef piece) { return piece == old || kind(piece) != kind(old); });
  if (pieces.empty())
    return LLVMFuzzerMutate(data, size, capacity);
  std::string changed =
      text.str().replace(old.data() - data, old.size(), pieces[random() % pieces.size()]);
  return changed.copy(data, capacity);
}
