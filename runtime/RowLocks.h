#pragma once

namespace tilewright::runtime {

/// From `begin` until this is destroyed, its thread may update memory by atomics that take no lock.
/// Meanwhile the kernels of other launches must add their rows by atomics too.
class LockFreeSpan {
public:
  LockFreeSpan() = default;
  LockFreeSpan(const LockFreeSpan &) = delete;
  ~LockFreeSpan();

  /// Waits for the rows that are being added without atomics. A second call does nothing.
  void begin();

private:
  bool hasBegun = false;
};

} // namespace tilewright::runtime
