#pragma once

#include "Dialect/Emitter.h"

namespace tilewright {

/// Emits the bytes between neighbours along an axis of a buffer, as an `i64`. It is a constant
/// except for the rows of a `tw.borrow`, and of views of one, which must keep all its axes.
mlir::Value byteStride(Emitter &b, mlir::Value buffer, unsigned axis);

} // namespace tilewright
