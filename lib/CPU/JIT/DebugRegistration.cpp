// LLVM has a listener for debuggers too, but its symbols would be hidden and then stripped.

#include "CPU/JIT/DebugRegistration.h"

#include "llvm/ExecutionEngine/JITEventListener.h"
#include "llvm/Object/ELFObjectFile.h"

#include <cinttypes>
#include <fcntl.h>
#include <mutex>
#include <pthread.h>
#include <unistd.h>

using Entry = tilewright::DebugRegistration::Entry;

extern "C" {

struct DebuggerList {
  enum : uint32_t { Nothing, Added, Removed };
  uint32_t version = 1, change = Nothing;
  Entry *changed = nullptr, *first = nullptr;
};

// Protected, so that we never use those of another compiler in the process.
[[gnu::visibility("protected")]] DebuggerList __jit_debug_descriptor;

/// A debugger keeps a breakpoint here.
[[gnu::visibility("protected"), gnu::noinline]] void __jit_debug_register_code() {
  asm volatile("" ::: "memory");
}
}

namespace tilewright {

/// The lock is held across `fork`, so that a child never inherits it from a thread that it lacks.
static std::mutex &listLock() {
  static std::mutex lock;
  auto unlock = [] { lock.unlock(); };
  [[maybe_unused]] static int once = pthread_atfork([] { lock.lock(); }, unlock, unlock);
  return lock;
}

static void tellDebugger(uint32_t change, Entry *entry) {
  __jit_debug_descriptor.change = change;
  __jit_debug_descriptor.changed = entry;
  __jit_debug_register_code();
}

static bool isProfiled() {
  if (const char *choice = std::getenv("TILEWRIGHT_PERF"); choice && *choice)
    return llvm::StringRef(choice) != "0";
  return std::getenv("PERF_BUILDID_DIR") != nullptr; // `perf` sets it for what it runs
}

/// `perf report` and `perf top` find names in this file by themselves.
static void appendToPerfMap(const llvm::object::ObjectFile &placed) {
  std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0)
    return;
  for (llvm::object::ELFSymbolRef symbol : placed.symbols()) {
    auto address = llvm::expectedToOptional(symbol.getAddress());
    auto name = llvm::expectedToOptional(symbol.getName());
    if (symbol.getELFType() == llvm::ELF::STT_FUNC && address && name)
      dprintf(file, "%" PRIx64 " %" PRIx64 " %s\n", *address, symbol.getSize(),
              name->str().c_str());
  }
  close(file);
}

/// `perf inject --jit` finds code and lines in this dump. A forked child would spoil its parent's.
static void appendToPerfDump(const llvm::object::ObjectFile &file,
                             const llvm::RuntimeDyld::LoadedObjectInfo &placement) {
  static const pid_t owner = getpid();
  if (getpid() != owner)
    return;
  if (auto *listener = llvm::JITEventListener::createPerfJITEventListener())
    listener->notifyObjectLoaded(0, file, placement);
}

DebugRegistration::DebugRegistration(const llvm::object::ObjectFile &file,
                                     const llvm::RuntimeDyld::LoadedObjectInfo &placement)
    : placed(placement.getObjectForDebug(file)) {
  entry.object = placed.getBinary()->getData().data();
  entry.size = placed.getBinary()->getData().size();
  std::scoped_lock guard(listLock());
  entry.next = std::exchange(__jit_debug_descriptor.first, &entry);
  if (entry.next)
    entry.next->previous = &entry;
  tellDebugger(DebuggerList::Added, &entry);
  if (isProfiled()) {
    appendToPerfMap(*placed.getBinary());
    appendToPerfDump(file, placement);
  }
}

DebugRegistration::~DebugRegistration() {
  std::scoped_lock guard(listLock());
  (entry.previous ? entry.previous->next : __jit_debug_descriptor.first) = entry.next;
  if (entry.next)
    entry.next->previous = entry.previous;
  tellDebugger(DebuggerList::Removed, &entry);
}

} // namespace tilewright
