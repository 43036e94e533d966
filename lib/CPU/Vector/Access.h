#pragma once

#include "CPU/Vector/Memory.h"
#include "CPU/Vector/Runs.h"

#include <functional>

namespace tilewright {

/// What is known about one vector's load or store. A value that does not apply is null.
struct Access {
  /// The vector's first lane within the strip, and its size.
  mlir::Value lane;
  int64_t width;

  std::optional<Ramp> ramp = {};
  /// The ramp's stride, if it is a constant.
  std::optional<int64_t> stride = {};
  mlir::Value rampHolds = {};
  /// Emits the address of every lane, for when the ramp does not serve.
  std::function<mlir::Value()> addresses = {};

  mlir::Value mask = {};
  /// The mask is unlikely to be all true.
  bool isMaskPartial = false;
  /// If `live` is false, all lanes read at `filler` instead.
  mlir::Value live = {}, filler = {};

  /// The hints of `tw.read` and `tw.write`.
  mlir::Value lookahead = {}, streams = {};
};

/// These choose the cheapest form: adjacent lanes in either direction, masked or not, or else one
/// lane at a time. Where only run time can tell, they emit a test and both.
mlir::Value emitLoad(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value other);
void emitStore(Emitter &b, MemoryEmitter &memory, const Access &access, mlir::Value value);

} // namespace tilewright
