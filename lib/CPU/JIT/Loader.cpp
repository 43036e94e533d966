#include "CPU/JIT/Loader.h"

#include "CPU/JIT/DebugRegistration.h"
#include "CPU/JIT/Emit.h"
#include "CPU/JIT/Symbols.h"

#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tilewright {
namespace {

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

} // namespace

LoadedKernel::LoadedKernel() : memory(std::make_unique<KernelMemory>()) {}
LoadedKernel::~LoadedKernel() = default;

llvm::Expected<std::unique_ptr<LoadedKernel>> LoadedKernel::load(llvm::StringRef object) {
  // The copy is aligned, as the ELF reader requires.
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(object, "kernel");
  auto file = llvm::object::ObjectFile::createELFObjectFile(*buffer);
  if (!file)
    return llvm::createStringError("not a kernel's object file: " + toString(file.takeError()));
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
    return llvm::createStringError("the kernel needs instructions that this processor lacks: it "
                                   "runs at most " +
                                   Target::host().name);
  loaded->kernel.entry = reinterpret_cast<runtime::KernelEntry>(entry);
  loaded->kernel.scratchBytes = *static_cast<const int64_t *>(scratchBytes);
  loaded->kernel.mayWait = linker.getSymbolLocalAddress(kMayWaitSymbol) != nullptr;
  loaded->registration = std::make_unique<DebugRegistration>(**file, *placement);
  return loaded;
}

} // namespace tilewright
