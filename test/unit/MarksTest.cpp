#include "Check/Marks.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

namespace tilewright::check {
namespace {

using Numbers = std::map<uint64_t, uint32_t>;

auto notingIn(Numbers &seen) {
  return [&seen](uint32_t number, uint64_t first, unsigned members) {
    return Marks::allMembers(
        members, [&](unsigned member) { return seen.emplace(first + member, number).second; });
  };
}

TEST(Marks, BehaveAsANumberForEachElement) {
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  auto yields = [](uint32_t number) { return number % 2 == 0; };
  for (int round = 0; round < 200; ++round) {
    Marks marks;
    Numbers model;
    for (int step = 0; step < 30; ++step) {
      // Around the end of a page, and often in whole lines, which do not split.
      uint64_t unit = random() % 2 ? 16 : 1;
      uint64_t first = (1 << 16) - 64 + random() % 128 / unit * unit;
      uint64_t count = (random() % 48 / unit + 1) * unit;
      uint32_t own = 1 + random() % 4;

      Numbers before(model.lower_bound(first), model.lower_bound(first + count)), visited, met;
      ASSERT_TRUE(Marks::Cursor(marks).visit(first, count, notingIn(visited)));
      ASSERT_EQ(visited, before);
      ASSERT_TRUE(Marks::Cursor(marks).mark(first, count, own, yields, notingIn(met)));
      std::erase_if(before, [&](auto each) { return each.second == own; });
      ASSERT_EQ(met, before);
      for (uint64_t element = first; element < first + count; ++element)
        if (uint32_t &number = model[element]; number == 0 || yields(number))
          number = own;
    }
  }
}

TEST(Marks, OneOfTwoThreadsMeetsTheOtherAtEachSharedElement) {
  constexpr uint64_t kLines = 20000;
  Marks marks;
  Numbers met[2];
  auto work = [&](unsigned side) {
    for (uint64_t line = 0; line < kLines; ++line)
      Marks::Cursor(marks).mark(
          line * 16 + side * 7UL, 9 - side, 1 + side, [](uint32_t) { return true; },
          notingIn(met[side]));
  };
  std::thread other(work, 1);
  work(0);
  other.join();

  met[0].merge(met[1]);
  EXPECT_TRUE(met[1].empty());
  EXPECT_EQ(met[0].size(), 2 * kLines);
  for (auto [element, number] : met[0])
    ASSERT_TRUE(element % 16 == 7 || element % 16 == 8);
}

} // namespace
} // namespace tilewright::check
