// How a value changes from one iteration of a loop to the next.

#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// What `value` adds to its first operand, if it is a sum or difference with a constant.
std::optional<int64_t> constantIncrement(mlir::Value value);

/// What each iteration of `loop` adds to the integers or pointers `carried`; or null.
mlir::Value incrementOf(mlir::scf::ForOp loop, mlir::BlockArgument carried);

/// How much `value` grows from one iteration of `loop` to the next, short of overflow. It must be
/// built from the induction variable, counters and values from outside, by sums, constant factors,
/// and division of the induction variable by a divisor of its step.
std::optional<int64_t> stepIn(mlir::scf::ForOp loop, mlir::Value value);

/// The same for each lane of `value`, which may also be a tensor or lie in the body of a generic.
/// It looks through casts, so it is only a guess.
std::optional<int64_t> guessLaneStep(mlir::scf::ForOp loop, mlir::Value value);

} // namespace tilewright
