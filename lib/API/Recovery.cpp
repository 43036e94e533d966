#include "API/Recovery.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"

#include <cstring>
#include <mutex>

namespace tilewright {
namespace {

constexpr unsigned kStackBytes = 128 << 20;
/// How LLVM, like a shell, reports a signal as an exit status.
constexpr int kSignalStatus = 128;

thread_local std::string *fatalReason = nullptr;

void onFatalError(void *, const char *reason, bool) {
  if (llvm::CrashRecoveryContext *recovery = llvm::CrashRecoveryContext::GetCurrent()) {
    *fatalReason = reason;
    recovery->HandleExit(1);
  }
}

/// Signal handlers belong to the whole process, so we hold them only while something compiles.
class HandlerScope {
public:
  HandlerScope() {
    std::scoped_lock lock(mutex);
    if (users++ == 0) {
      llvm::CrashRecoveryContext::Enable();
      llvm::install_fatal_error_handler(onFatalError);
    }
  }
  HandlerScope(const HandlerScope &) = delete;
  HandlerScope &operator=(const HandlerScope &) = delete;
  ~HandlerScope() {
    std::scoped_lock lock(mutex);
    if (--users == 0) {
      llvm::remove_fatal_error_handler();
      llvm::CrashRecoveryContext::Disable();
    }
  }

private:
  static inline std::mutex mutex;
  static inline int users = 0;
};

} // namespace

llvm::Error runRecoverably(llvm::function_ref<void()> work) {
  HandlerScope handlers;
  llvm::CrashRecoveryContext recovery;
  std::string reason;
  auto start = [&] {
    fatalReason = &reason;
    work();
  };
  if (recovery.RunSafelyOnThread(start, kStackBytes))
    return llvm::Error::success();
  if (reason.empty())
    reason = strsignal(recovery.RetCode - kSignalStatus);
  return llvm::createStringError("internal compiler error: " + llvm::Twine(reason));
}

} // namespace tilewright
