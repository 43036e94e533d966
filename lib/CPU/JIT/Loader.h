#pragma once

#include "CPU/JIT/DebugRegistration.h"
#include "Launch.h"

#include "llvm/ExecutionEngine/SectionMemoryManager.h"

namespace tilewright {

/// A kernel's object file, linked into this process for as long as this value lives.
class LoadedKernel {
public:
  /// Resolves the runtime, the C and math libraries, and the helpers that LLVM calls. Fails if
  /// `object` is no object file, defines no kernel, or needs any other symbol or a better
  /// processor.
  static llvm::Expected<std::unique_ptr<LoadedKernel>> load(llvm::StringRef object);

  runtime::Kernel kernel;

private:
  LoadedKernel();

  std::unique_ptr<llvm::SectionMemoryManager> memory;
  std::unique_ptr<DebugRegistration> registration;
};

} // namespace tilewright
