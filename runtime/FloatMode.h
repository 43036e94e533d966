#pragma once

#include <xmmintrin.h>

namespace tilewright::runtime {

/// While this lives, the thread rounds to nearest, keeps subnormals and traps on nothing. Each
/// thread has a mode of its own, so results would otherwise depend on which one ran a program.
class FloatMode {
public:
  FloatMode() { enter(); }
  FloatMode(const FloatMode &) = delete;
  FloatMode &operator=(const FloatMode &) = delete;
  ~FloatMode() { leave(); }

  void enter() {
    own = _mm_getcsr();
    if (differs())
      _mm_setcsr(_MM_MASK_MASK);
  }

  void leave() const {
    if (differs())
      _mm_setcsr(own);
  }

private:
  bool differs() const { return (own & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK; }

  unsigned own = 0;
};

} // namespace tilewright::runtime
