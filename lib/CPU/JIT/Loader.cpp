#include "CPU/JIT/Loader.h"

#include "Builtins.h"
#include "CPU/JIT/Emit.h"
#include "Check/CheckAbi.h"

#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/MemoryBuffer.h"

#include <dlfcn.h>

namespace tilewright {
namespace {

/// The address of a function that a kernel may call, or null.
void *findKernelSymbol(const std::string &name) {
  static const llvm::StringMap<void *> own = {
      {"tw_check_assumption", reinterpret_cast<void *>(tw_check_assumption)},
      {"tw_check_barrier", reinterpret_cast<void *>(tw_check_barrier)},
      {"tw_check_begin", reinterpret_cast<void *>(tw_check_begin)},
      {"tw_check_block", reinterpret_cast<void *>(tw_check_block)},
      {"tw_check_defined", reinterpret_cast<void *>(tw_check_defined)},
      {"tw_check_hint", reinterpret_cast<void *>(tw_check_hint)},
      {"tw_check_scalar", reinterpret_cast<void *>(tw_check_scalar)},
      {"tw_runtime_advance", reinterpret_cast<void *>(tw_runtime_advance)},
      {"tw_runtime_begin_lock_free", reinterpret_cast<void *>(tw_runtime_begin_lock_free)},
      {"tw_runtime_fail", reinterpret_cast<void *>(tw_runtime_fail)},
      {"tw_runtime_fail_with", reinterpret_cast<void *>(tw_runtime_fail_with)},
      {"tw_runtime_lock", reinterpret_cast<void *>(tw_runtime_lock)},
      {"tw_runtime_nanoseconds", reinterpret_cast<void *>(tw_runtime_nanoseconds)},
      {"tw_runtime_observe", reinterpret_cast<void *>(tw_runtime_observe)},
      {"tw_runtime_poll", reinterpret_cast<void *>(tw_runtime_poll)},
      {"tw_runtime_print", reinterpret_cast<void *>(tw_runtime_print)},
      {"tw_runtime_recall", reinterpret_cast<void *>(tw_runtime_recall)},
      {"tw_runtime_spin", reinterpret_cast<void *>(tw_runtime_spin)},
      {"tw_runtime_unlock", reinterpret_cast<void *>(tw_runtime_unlock)},
      {"__extendhfsf2", reinterpret_cast<void *>(tw_runtime_extendhfsf2)},
      {"__extendhfdf2", reinterpret_cast<void *>(tw_runtime_extendhfdf2)},
      {"__truncsfhf2", reinterpret_cast<void *>(tw_runtime_truncsfhf2)},
      {"__truncdfhf2", reinterpret_cast<void *>(tw_runtime_truncdfhf2)},
      {"__truncsfbf2", reinterpret_cast<void *>(tw_runtime_truncsfbf2)},
      {"__truncdfbf2", reinterpret_cast<void *>(tw_runtime_truncdfbf2)},
      {"__powisf2", reinterpret_cast<void *>(tw_runtime_powisf2)},
      {"__powidf2", reinterpret_cast<void *>(tw_runtime_powidf2)},
  };
  if (void *function = own.lookup(name))
    return function;
  // A lookup in libm continues in libc, which it depends on.
  static void *const libm = dlopen("libm.so.6", RTLD_LAZY);
  return libm ? dlsym(libm, name.c_str()) : nullptr;
}

class KernelMemory : public llvm::SectionMemoryManager {
public:
  /// One reservation keeps code and constants within reach of 32-bit offsets.
  KernelMemory() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}

  /// The linker's estimate leaves out the table through which code calls other libraries. Without
  /// room here, that table would be mapped apart, and perhaps out of reach.
  void reserveAllocationSpace(uintptr_t code, llvm::Align codeAlign, uintptr_t constants,
                              llvm::Align constantsAlign, uintptr_t data,
                              llvm::Align dataAlign) override {
    constexpr uintptr_t kMostImports = 256;
    SectionMemoryManager::reserveAllocationSpace(code, codeAlign, constants, constantsAlign,
                                                 data + kMostImports * sizeof(void *), dataAlign);
  }

  uint64_t getSymbolAddress(const std::string &name) override {
    return reinterpret_cast<uint64_t>(findKernelSymbol(name));
  }

  // Nothing unwinds through a kernel.
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}
};

/// Gives the name of the kernel's entry. Checks every import, since the linker would end the
/// process on a missing one.
llvm::Expected<llvm::StringRef> inspectSymbols(const llvm::object::ObjectFile &file) {
  llvm::StringRef entry;
  for (const llvm::object::SymbolRef &symbol : file.symbols()) {
    llvm::Expected<llvm::StringRef> name = symbol.getName();
    if (!name)
      return name.takeError();
    llvm::Expected<uint32_t> flags = symbol.getFlags();
    if (!flags)
      return flags.takeError();
    if (*flags & llvm::object::SymbolRef::SF_Undefined) {
      if (!findKernelSymbol(name->str()))
        return llvm::createStringError("the kernel calls '" + *name +
                                       "', which neither Tilewright nor the C library defines");
    } else if ((*flags & llvm::object::SymbolRef::SF_Global) &&
               name->consume_back(runtime::kScratchSuffix) && name->size() > entry.size()) {
      // The longest wins, in case the kernel's own name ends in the suffix.
      entry = *name;
    }
  }
  return entry;
}

llvm::Error lacksInstructions() {
  return llvm::createStringError(
      "the kernel needs instructions that this processor lacks: it runs at most " +
      Target::host().name);
}

} // namespace

LoadedKernel::LoadedKernel() : memory(std::make_unique<KernelMemory>()) {}

llvm::Expected<std::unique_ptr<LoadedKernel>> LoadedKernel::load(llvm::StringRef object) {
  // The copy is aligned, as the ELF reader requires.
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "kernel");
  auto file = llvm::object::ObjectFile::createELFObjectFile(*buffer);
  if (!file)
    return llvm::createStringError("not a kernel's object file: " + toString(file.takeError()));
  if ((*file)->getArch() != llvm::Triple(Target::host().triple).getArch())
    return lacksInstructions();
  llvm::Expected<llvm::StringRef> name = inspectSymbols(**file);
  if (!name)
    return name.takeError();

  std::unique_ptr<LoadedKernel> loaded(new LoadedKernel);
  llvm::RuntimeDyld linker(*loaded->memory, *loaded->memory);
  auto placement = linker.loadObject(**file);
  if (!linker.hasError())
    linker.resolveRelocations();
  if (linker.hasError())
    return llvm::createStringError(linker.getErrorString());
  if (std::string error; loaded->memory->finalizeMemory(&error))
    return llvm::createStringError("cannot make the kernel executable: " + error);

  void *entry = linker.getSymbolLocalAddress(*name);
  void *scratchBytes = linker.getSymbolLocalAddress((*name + runtime::kScratchSuffix).str());
  if (!entry || !scratchBytes)
    return llvm::createStringError("the object file defines no kernel");
  auto *features = static_cast<const uint32_t *>(linker.getSymbolLocalAddress(kFeaturesSymbol));
  if (features && !Target::hostHas(*features))
    return lacksInstructions();
  loaded->kernel.entry = reinterpret_cast<runtime::KernelEntry>(entry);
  loaded->kernel.scratchBytes = *static_cast<const int64_t *>(scratchBytes);
  loaded->kernel.mayWait = linker.getSymbolLocalAddress(kMayWaitSymbol) != nullptr;
  loaded->registration = std::make_unique<DebugRegistration>(**file, *placement);
  return loaded;
}

} // namespace tilewright
