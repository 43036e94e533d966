#pragma once

#include "Processor.h"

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
    own = floatControl();
    if (differs())
      setFloatControl(kDefaultFloatControl);
  }

  void leave() const {
    if (differs())
      setFloatControl(own);
  }

private:
  bool differs() const { return (own & ~kFloatFlags) != kDefaultFloatControl; }

  uint64_t own = 0;
};

} // namespace tilewright::runtime
