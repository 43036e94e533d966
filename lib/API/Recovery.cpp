// LLVM's CrashRecoveryContext does not serve a library: it ends the process if it cannot start its
// thread, and puts back old signal handlers over those that the application has set since.

#include "API/Recovery.h"

#include "Scratch.h"
#include "ThreadSlot.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/ErrorHandling.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>

namespace tilewright {
namespace {

constexpr char kNoMemory[] = "no memory is left for the compiler";

struct Attempt {
  llvm::function_ref<void()> work;
  sigjmp_buf start = {};
  /// Not a `std::string`: the heap may be full or damaged.
  std::array<char, 1024> failure = {};
};
using CurrentAttempt = runtime::ThreadSlot<Attempt>;

/// Returns only if this thread is not one of ours.
void abandon(const char *kind, const char *reason = "") {
  if (auto *attempt = static_cast<Attempt *>(CurrentAttempt::get())) {
    std::snprintf(attempt->failure.data(), attempt->failure.size(), "%s%s", kind, reason);
    siglongjmp(attempt->start, 1);
  }
}

void onFatalError(void *, const char *reason, bool) {
  abandon("internal compiler error: ", reason);
}

void onFailedAllocation() {
  abandon(kNoMemory);
  std::abort();
}

using SignalAction = struct sigaction;

/// One of our handlers, and the one that it stands in for. A handler that was set on top of ours
/// may go on calling it. If we covered that with the same function, the two would call each other.
/// So each handler that we ever cover has a function of its own.
struct StandIn {
  void (*handler)(int, siginfo_t *, void *);
  int signal = 0;
  SignalAction theirs = {};
};

void onSignal(size_t standIn, siginfo_t *details, void *context);

constinit auto standIns = []<size_t... Index>(std::index_sequence<Index...>) {
  return std::array{StandIn{
      [](int, siginfo_t *details, void *context) { onSignal(Index, details, context); }}...};
}(std::make_index_sequence<64>());

/// The faults of other threads are the application's.
void onSignal(size_t standIn, siginfo_t *details, void *context) {
  auto &[handler, signal, theirs] = standIns[standIn];
  if (CurrentAttempt::get())
    onFatalError(nullptr, strsignal(signal), false);
  if (theirs.sa_handler != SIG_DFL && theirs.sa_handler != SIG_IGN)
    return theirs.sa_flags & SA_SIGINFO ? theirs.sa_sigaction(signal, details, context)
                                        : theirs.sa_handler(signal);
  sigaction(signal, &theirs, nullptr);
  raise(signal);
}

const StandIn *asStandIn(const SignalAction &action) {
  auto *found = std::ranges::find(standIns, action.sa_sigaction, &StandIn::handler);
  return found == standIns.end() ? nullptr : found;
}

void holdSignal(int signal) {
  SignalAction present{}, ours{};
  sigaction(signal, nullptr, &present);
  auto *standIn = std::ranges::find_if(standIns, [&](const StandIn &one) {
    return !one.signal || (one.signal == signal && one.theirs.sa_handler == present.sa_handler);
  });
  if (asStandIn(present) || standIn == standIns.end())
    return;
  *standIn = {standIn->handler, signal, present};
  ours.sa_sigaction = standIn->handler;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &ours, &standIn->theirs);
}

void releaseSignal(int signal) {
  SignalAction present{};
  sigaction(signal, nullptr, &present);
  if (const StandIn *standIn = asStandIn(present)) {
    sigaction(signal, &standIn->theirs, &present);
    if (!asStandIn(present)) // it was set between the two calls
      sigaction(signal, &present, nullptr);
  }
}

/// Signal handlers belong to the whole process, so we hold them only while something compiles.
class HandlerScope {
public:
  HandlerScope() {
    std::scoped_lock lock(mutex);
    if (users++ > 0)
      return;
    llvm::install_fatal_error_handler(onFatalError);
    // The C++ library is linked statically, so this concerns no one else.
    std::set_new_handler(onFailedAllocation);
    llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { onFailedAllocation(); });
    for (int signal : kSignals)
      holdSignal(signal);
  }
  HandlerScope(const HandlerScope &) = delete;
  HandlerScope &operator=(const HandlerScope &) = delete;
  ~HandlerScope() {
    std::scoped_lock lock(mutex);
    if (--users > 0)
      return;
    llvm::remove_fatal_error_handler();
    llvm::remove_bad_alloc_error_handler();
    std::set_new_handler(nullptr);
    for (int signal : kSignals)
      releaseSignal(signal);
  }

private:
  static constexpr std::array kSignals = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
  static inline std::mutex mutex;
  static inline int users = 0;
};

void *runAttempt(void *opaque) {
  auto *attempt = static_cast<Attempt *>(opaque);
  // Constants are folded with this thread's arithmetic, whose mode comes from the caller.
  std::fesetenv(FE_DFL_ENV);
  CurrentAttempt::set(attempt);
  if (sigsetjmp(attempt->start, /*savemask=*/1) == 0)
    attempt->work();
  CurrentAttempt::set(nullptr);
  return nullptr;
}

} // namespace

llvm::Error runRecoverably(llvm::function_ref<void()> work, size_t stackBytes) {
  HandlerScope handlers;
  Attempt attempt{work};
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  bool hasStarted = runtime::hasRoomFor(2 * stackBytes) &&
                    pthread_create(&thread, &attributes, runAttempt, &attempt) == 0;
  pthread_attr_destroy(&attributes);
  if (!hasStarted)
    return llvm::createStringError("no memory is left for the compiler's thread, which needs " +
                                   llvm::Twine(2 * stackBytes >> 20) + " MiB of address space");
  pthread_join(thread, nullptr);
  return attempt.failure[0] ? llvm::createStringError(llvm::Twine(attempt.failure.data()))
                            : llvm::Error::success();
}

} // namespace tilewright
