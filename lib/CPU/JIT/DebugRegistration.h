#pragma once

#include "llvm/ExecutionEngine/RuntimeDyld.h"

namespace tilewright {

/// Tells debuggers about a kernel in memory, for as long as it lives. In a process that `perf` has
/// started, or with TILEWRIGHT_PERF=1, it also leaves the kernel's name and lines for `perf`.
class DebugRegistration {
public:
  DebugRegistration(const llvm::object::ObjectFile &file,
                    const llvm::RuntimeDyld::LoadedObjectInfo &placement);
  DebugRegistration(const DebugRegistration &) = delete;
  DebugRegistration &operator=(const DebugRegistration &) = delete;
  ~DebugRegistration();

  /// A link in the list that GDB's interface for generated code prescribes.
  struct Entry {
    Entry *next = nullptr, *previous = nullptr;
    const char *object = nullptr;
    uint64_t size = 0;
  };

private:
  /// The object file, with the addresses at which its sections now lie.
  llvm::object::OwningBinary<llvm::object::ObjectFile> placed;
  Entry entry;
};

} // namespace tilewright
