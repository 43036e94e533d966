#pragma once

#include <cstddef>
#include <ucontext.h>

namespace tilewright::runtime {

/// A stack on which a function runs until it suspends itself. It stays on one thread.
class Fiber {
public:
  /// Comes with `extraBytes` of memory for its user. Gives null if memory runs out.
  static Fiber *create(size_t extraBytes);
  void destroy();

  /// Aligned to 4,096 bytes.
  void *extra();

  /// The next `resume` calls `function(context)`. The last one must have returned.
  void prepare(void (*function)(void *), void *context);
  /// Returns when the function has returned or called `suspend`.
  void resume() { swapcontext(&outside, &inside); }
  void suspend() { swapcontext(&inside, &outside); }

private:
  size_t mappedBytes;
  ucontext_t inside, outside;
};

} // namespace tilewright::runtime
