#include "CPU/JIT/Archive.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/CommonConfig.h"
#include "llvm/ObjCopy/ELF/ELFConfig.h"
#include "llvm/ObjCopy/ELF/ELFObjcopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

// An archive with one object file of the runtime for each machine: see cmake/Runtimes.cmake.
extern const char kRuntimesStart[] asm("_binary_runtimes_a_start");
extern const char kRuntimesEnd[] asm("_binary_runtimes_a_end");

namespace tilewright {

using Object = object::ELF64LEObjectFile;

/// `contents` carries the member's name.
static Error addMember(std::vector<NewArchiveMember> &members, const MemoryBuffer &contents,
                       const objcopy::CommonConfig &edits) {
  Expected<Object> file = Object::create(contents);
  if (!file)
    return file.takeError();
  std::string edited;
  raw_string_ostream stream(edited);
  if (Error error = objcopy::elf::executeObjcopyOnBinary(edits, {}, *file, stream))
    return error;
  NewArchiveMember &member = members.emplace_back();
  member.Buf = MemoryBuffer::getMemBufferCopy(edited, contents.getBufferIdentifier());
  member.MemberName = member.Buf->getBufferIdentifier();
  return Error::success();
}

static Expected<StringRef> runtimeFor(Triple::ArchType machine) {
  StringRef all(kRuntimesStart, kRuntimesEnd - kRuntimesStart);
  auto archive = cantFail(object::Archive::create(MemoryBufferRef(all, "runtimes")));
  StringRef found;
  Error error = Error::success();
  for (const object::Archive::Child &member : archive->children(error)) {
    StringRef bytes = cantFail(member.getBuffer());
    if (cantFail(Object::create(*MemoryBuffer::getMemBufferCopy(bytes))).getArch() == machine)
      found = bytes;
  }
  cantFail(std::move(error));
  if (found.empty())
    return createStringError("this build of Tilewright has no runtime for " +
                             Triple::getArchTypeName(machine) +
                             ": use a manylinux wheel, or build with Clang after installing the C "
                             "and C++ headers for that machine");
  return found;
}

Expected<std::string> makeArchive(StringRef object, StringRef name) {
  // The copies are aligned, as the ELF reader requires.
  auto kernel = MemoryBuffer::getMemBufferCopy(object, name + ".o");
  StringRef runtimeBytes;
  if (Error error = runtimeFor(cantFail(Object::create(*kernel)).getArch()).moveInto(runtimeBytes))
    return error;
  std::string prefix = "tilewright_" + utohexstr(xxh3_64bits(runtimeBytes), true, 16);
  auto runtime = MemoryBuffer::getMemBufferCopy(runtimeBytes, prefix + ".o");
  Object runtimeFile = cantFail(Object::create(*runtime));

  BumpPtrAllocator memory;
  StringSaver strings(memory);
  objcopy::CommonConfig runtimeEdits, kernelEdits;
  runtimeEdits.Weaken = true;
  for (const object::ELFSymbolRef &entry : runtimeFile.symbols()) {
    uint32_t flags = cantFail(entry.getFlags());
    if (!(flags & object::SymbolRef::SF_Global) || (flags & object::SymbolRef::SF_Undefined))
      continue;
    StringRef symbol = cantFail(entry.getName());
    StringRef renamed = strings.save(prefix + "_" + symbol);
    runtimeEdits.SymbolsToRename[symbol] = kernelEdits.SymbolsToRename[symbol] = renamed;
    if (symbol.consume_front("tw_runtime_")) // see Builtins.h
      kernelEdits.SymbolsToRename[("__" + symbol).str()] = renamed;
  }
  kernelEdits.SymbolsToRename[kLaunchSymbol] = strings.save(name + "_launch");
  cantFail(kernelEdits.SymbolsToKeepGlobal.addMatcher(
      objcopy::NameOrPattern::create(kLaunchSymbol, objcopy::MatchStyle::Literal, nullptr)));

  std::vector<NewArchiveMember> members;
  if (Error error = addMember(members, *kernel, kernelEdits))
    return error;
  if (Error error = addMember(members, *runtime, runtimeEdits))
    return error;
  auto archive =
      writeArchiveToBuffer(members, SymtabWritingMode::NormalSymtab, object::Archive::K_GNU,
                           /*Deterministic=*/true, /*Thin=*/false);
  if (!archive)
    return archive.takeError();
  return (*archive)->getBuffer().str();
}

} // namespace tilewright
