// The guards of a kernel: tests of a launch, as a short program over intervals.
//
// Each step bounds one value of the kernel over all its programs, lanes and iterations, given the
// grid and the arguments. A result that might wrap becomes the whole range of its type, so every
// bound is a proof. An answer is the lower bound of a step: a level, of which 0 claims nothing and
// each higher one implies those below it.
//
// The compiler writes such programs, and the Python extension runs one before each launch. So this
// file needs no LLVM.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>

namespace tilewright::nvidia {

struct Step {
  enum Kind : int32_t {
    /// `a` is the value.
    Constant,
    /// `a` is an axis of the grid, or the number of an integer or pointer argument.
    Grid,
    Integer,
    Address,
    /// The first and the last byte of the allocation that pointer argument `a` points into.
    Storage,
    Multiprocessors,
    // From here on, `a`, `b` and `c` are earlier steps.
    Add,
    Subtract,
    Multiply,
    /// Known only where signed and unsigned division agree.
    Divide,
    Remainder,
    Minimum,
    Maximum,
    Either,
    Less,
    Select,
    /// The counter of a loop from `a` to `b` in steps of `c`.
    Counter,
    /// `a`, sign-extended or truncated.
    Resize,
    ZeroExtend,
    /// How often 2 divides `a`.
    Twos,
    Answer,
  };

  Kind kind;
  /// The width of the signed result. A truth value has 2.
  int32_t bits;
  int64_t a = 0, b = 0, c = 0;

  bool readsSteps() const { return kind >= Add; }
  auto operator<=>(const Step &) const = default;
};

constexpr unsigned kAnswerBits = 2, kMostAnswers = 31, kMostSteps = 1024;
constexpr int64_t kHighestAnswer = (1 << kAnswerBits) - 1;

struct Interval {
  int64_t low, high;

  bool isPoint() const { return low == high; }

  static Interval whole(int bits) {
    auto high = static_cast<int64_t>((uint64_t{1} << (bits - 1)) - 1);
    return {-high - 1, high};
  }

  static Interval fitted(__int128 low, __int128 high, int bits) {
    Interval all = whole(bits);
    return low < all.low || high > all.high
               ? all
               : Interval{static_cast<int64_t>(low), static_cast<int64_t>(high)};
  }
};

/// The result of a step that reads steps.
inline Interval compute(const Step &step, Interval a, Interval b, Interval c) {
  using Wide = __int128;
  auto fit = [&](Wide low, Wide high) { return Interval::fitted(low, high, step.bits); };
  auto either = [](Interval x, Interval y) {
    return Interval{std::min(x.low, y.low), std::max(x.high, y.high)};
  };
  const Interval unknown = Interval::whole(step.bits);
  switch (step.kind) {
  case Step::Add:
    return fit(Wide{a.low} + b.low, Wide{a.high} + b.high);
  case Step::Subtract:
    return fit(Wide{a.low} - b.high, Wide{a.high} - b.low);
  case Step::Multiply: {
    auto [low, high] = std::minmax(
        {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
    return fit(low, high);
  }
  case Step::Divide:
    return a.low < 0 || b.low < 1 ? unknown : Interval{a.low / b.high, a.high / b.low};
  case Step::Remainder:
    if (a.low < 0 || b.low < 1)
      return unknown;
    if (b.isPoint() && a.low / b.low == a.high / b.low)
      return {a.low % b.low, a.high % b.low};
    return {0, std::min(a.high, b.high - 1)};
  case Step::Minimum:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  case Step::Maximum:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  case Step::Either:
    return either(a, b);
  case Step::Less:
    return {a.high < b.low, a.low < b.high};
  case Step::Select:
    return !a.isPoint() ? either(b, c) : a.low ? b : c;
  case Step::Counter: {
    if (c.low < 1 || Wide{b.high} - 1 + c.high > unknown.high)
      return unknown;
    Wide reach = std::max<Wide>(0, Wide{b.high} - 1 - a.low);
    Wide unreached = a.isPoint() && c.isPoint() ? static_cast<uint64_t>(reach) % c.low : 0;
    return fit(a.low, a.low + reach - unreached);
  }
  case Step::ZeroExtend:
    return a.low < 0 ? unknown : a;
  case Step::Twos: {
    int64_t twos = a.isPoint() ? std::countr_zero(static_cast<uint64_t>(a.low)) : 0;
    return {twos, twos};
  }
  default:
    return fit(a.low, a.high);
  }
}

/// Whether `answersOf` may run these steps.
inline bool isWellFormed(std::span<const Step> steps) {
  unsigned answers = 0;
  for (int64_t earlier = 0; const Step &step : steps) {
    auto [least, most] = std::minmax({step.a, step.b, step.c});
    if (step.kind < Step::Constant || step.kind > Step::Answer || step.bits < 2 || step.bits > 64 ||
        (step.kind != Step::Constant && least < 0) || (step.readsSteps() && most >= earlier) ||
        (step.kind == Step::Grid && step.a > 2))
      return false;
    answers += step.kind == Step::Answer;
    ++earlier;
  }
  return steps.size() <= kMostSteps && answers <= kMostAnswers;
}

/// The answers, packed with the first in the lowest bits. `input(step)` gives the interval of
/// a step that reads the launch, or nothing if it cannot tell.
template <typename Input>
uint64_t answersOf(std::span<const Step> steps, Input input) {
  Interval values[kMostSteps];
  uint64_t answers = 0;
  unsigned count = 0, shift = 0;
  for (const Step &step : steps) {
    Interval value = Interval::whole(step.bits);
    if (step.readsSteps())
      value = compute(step, values[step.a], values[step.b], values[step.c]);
    else if (step.kind == Step::Constant)
      value = Interval::fitted(step.a, step.a, step.bits);
    else if (std::optional<Interval> given = input(step))
      value = Interval::fitted(given->low, given->high, step.bits);
    if (step.kind == Step::Answer) {
      answers |= static_cast<uint64_t>(std::clamp<int64_t>(value.low, 0, kHighestAnswer)) << shift;
      shift += kAnswerBits;
    }
    values[count++] = value;
  }
  return answers;
}

} // namespace tilewright::nvidia
