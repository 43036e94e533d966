#pragma once

#include <pthread.h>

namespace tilewright::runtime {

/// A pointer that each thread has for itself, at first null. In a shared library, the first use of
/// a `thread_local` allocates, and ends the process if memory is short.
template <typename Tag, void (*WhenThreadEnds)(void *) = nullptr>
class ThreadSlot {
public:
  static void *get() { return exists() ? pthread_getspecific(key) : nullptr; }
  /// False if there is no memory for it.
  static bool set(void *value) { return exists() && pthread_setspecific(key, value) == 0; }

private:
  static bool exists() {
    pthread_once(&once, [] { hasKey = pthread_key_create(&key, WhenThreadEnds) == 0; });
    return hasKey;
  }

  static inline pthread_once_t once = PTHREAD_ONCE_INIT;
  static inline pthread_key_t key;
  static inline bool hasKey = false;
};

} // namespace tilewright::runtime
