// libFuzzer's way into the importer. It bypasses the C API, which would turn a crash into an error.

#include "API/Job.h"
#include "Interop/Import.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/MemoryBufferRef.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // Bytecode goes straight to MLIR's own reader, which trusts it.
  if (mlir::isBytecode({llvm::StringRef(data, size), ""}))
    return -1;
  tilewright::Job job(llvm::StringRef(data, size), nullptr);
  // As for the GPU, or as for the CPU.
  tilewright::ImportOptions options{.keepUnknownProperties = size % 2 == 0};
  if (!tilewright::importTriton(job.source, job.context(), options) && job.error.empty())
    llvm::report_fatal_error("the importer failed without saying why");
  return 0;
}
