#pragma once

#include "Launch.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace llvm {
class SectionMemoryManager;
}

namespace tilewright {

class DebugRegistration;

/// A kernel's object file, linked into this process for as long as this value lives.
class LoadedKernel {
public:
  /// Resolves the runtime, the C and math libraries, and the helpers that LLVM calls. Fails if
  /// `object` is no object file, defines no kernel, or needs any other symbol or a better
  /// processor.
  static llvm::Expected<std::unique_ptr<LoadedKernel>> load(llvm::StringRef object);
  ~LoadedKernel();

  runtime::Kernel kernel;

private:
  LoadedKernel();

  std::unique_ptr<llvm::SectionMemoryManager> memory;
  std::unique_ptr<DebugRegistration> registration;
};

} // namespace tilewright
