#include "GPU/Specialize/GuardProgram.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

using namespace tilewright::nvidia;

namespace {

/// What the IR computes on 8 bits, once for each reading of the step. Nothing if it is undefined.
std::vector<int> resultsOf(Step::Kind kind, int a, int b, int c) {
  auto wrapped = [](int value) { return static_cast<int>(static_cast<int8_t>(value)); };
  int ua = a & 255, ub = b & 255;
  switch (kind) {
  case Step::Add:
    return {wrapped(a + b)};
  case Step::Subtract:
    return {wrapped(a - b)};
  case Step::Multiply:
    return {wrapped(a * b)};
  case Step::Divide:
    return b ? std::vector{wrapped(a / b), wrapped(ua / ub)} : std::vector<int>();
  case Step::Remainder:
    return b ? std::vector{wrapped(a % b), wrapped(ua % ub), wrapped(a - wrapped(a / b) * b)}
             : std::vector<int>();
  case Step::Minimum:
    return {std::min(a, b)};
  case Step::Maximum:
    return {std::max(a, b)};
  case Step::Either:
    return {a, b};
  case Step::Less:
    return {a < b};
  case Step::Select:
    return {a ? b : c};
  default: {
    std::vector<int> counted;
    for (int i = a; i < b && counted.size() < 300; i = wrapped(i + c))
      counted.push_back(i);
    return counted;
  }
  }
}

TEST(GuardProgram, EachStepBoundsAllThatTheKernelCanCompute) {
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed): a failure must repeat
  auto draw = [&] {
    int64_t low =
        random() % 2 ? static_cast<int>(random() % 12) - 2 : static_cast<int8_t>(random());
    return Interval{low, std::min<int64_t>(127, low + random() % 2 * (random() % 9))};
  };
  for (int kind = Step::Add; kind <= Step::Counter; ++kind) {
    Step step{static_cast<Step::Kind>(kind), 8};
    int known = 0;
    for (int round = 0; round < 2000; ++round) {
      Interval a = draw(), b = draw(), c = draw(), bounds = compute(step, a, b, c);
      known += bounds.high - bounds.low < 255;
      for (int64_t x = a.low; x <= a.high; ++x)
        for (int64_t y = b.low; y <= b.high; ++y)
          for (int64_t z : {c.low, c.high})
            for (int result : resultsOf(step.kind, x, y, z))
              ASSERT_TRUE(bounds.low <= result && result <= bounds.high)
                  << "step " << kind << " of " << x << ", " << y << ", " << z;
    }
    EXPECT_GT(known, 400) << "step " << kind;
  }
}

TEST(GuardProgram, AnArgumentThatIsUnknownOrTooWideAnswersZero) {
  std::vector<Step> steps{{Step::Integer, 32}, {Step::Twos, 64}, {Step::Answer, 64, 1}};
  ASSERT_TRUE(isWellFormed(steps));
  auto answerTo = [&](std::optional<int64_t> argument) {
    return answersOf(steps, [&](const Step &) {
      return argument ? std::optional(Interval{*argument, *argument}) : std::nullopt;
    });
  };
  EXPECT_EQ(answerTo(-4100), 2U);
  EXPECT_EQ(answerTo(0), 3U);
  EXPECT_EQ(answerTo(int64_t{1} << 31), 0U);
  EXPECT_EQ(answerTo(std::nullopt), 0U);
}

TEST(GuardProgram, AStepMayReadOnlyEarlierOnes) {
  std::vector<Step> steps{{Step::Constant, 64, -5}, {Step::Add, 64, 0, 1}};
  EXPECT_FALSE(isWellFormed(steps));
}

} // namespace
