#include "Launch.h"
#include "NarrowFloats.h"
#include "Scratch.h"
#include "ThreadPool.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

using namespace tilewright::runtime;

namespace {

using Counters = std::vector<std::atomic<int>>;

Counters &countersOf(const uint64_t *arguments) {
  return *reinterpret_cast<Counters *>(*arguments);
}

int32_t countVisits(const uint64_t *arguments, const int32_t *, int64_t begin, int64_t end, void *,
                    Launch *) {
  for (int64_t program = begin; program < end; ++program)
    ++countersOf(arguments)[program];
  return 0;
}

int32_t extendChain(const uint64_t *arguments, const int32_t *, int64_t begin, int64_t end, void *,
                    Launch *) {
  Counters &chain = countersOf(arguments);
  for (int64_t program = begin; program < end; ++program) {
    while (program > 0 && chain[program - 1] == 0)
      std::this_thread::yield();
    chain[program] = program > 0 ? chain[program - 1] + 1 : 1;
  }
  return 0;
}

const char *run(Kernel &kernel, std::array<int32_t, 3> grid, Counters &counters) {
  auto argument = reinterpret_cast<uint64_t>(&counters);
  return launch(kernel, grid.data(), &argument);
}

void expectEachOnce(Kernel &kernel, std::array<int32_t, 3> grid) {
  Counters visits(size_t(grid[0]) * grid[1] * grid[2]);
  EXPECT_EQ(run(kernel, grid, visits), nullptr);
  for (std::atomic<int> &count : visits)
    ASSERT_EQ(count, 1);
}

TEST(Launch, RunsEachProgramOnce) {
  Kernel kernel{countVisits};
  for (int32_t x : {0, 1, 2, 7, 100000, 3})
    for (int32_t y : {1, 0, 3})
      expectEachOnce(kernel, {x, y, 2});
}

TEST(Launch, ServesManyCallersAtOnce) {
  Kernel kernel{countVisits};
  std::vector<std::jthread> callers(6);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (int32_t size = 1; size < 20000; size += 331)
        expectEachOnce(kernel, {size, 1, 1});
    });
}

TEST(Launch, LetsAProgramWaitForEarlierOnes) {
  Kernel kernel{extendChain, 0, /*mayWait=*/true};
  Counters chain(5000);
  EXPECT_EQ(run(kernel, {5000, 1, 1}, chain), nullptr);
  EXPECT_EQ(chain.back(), 5000);
}

TEST(Launch, StopsAtAFailure) {
  Kernel kernel{[](const uint64_t *, const int32_t *, int64_t, int64_t, void *, Launch *launch) {
    tw_runtime_fail(launch, "kernel.py:3: no");
    return 1;
  }};
  Counters unused;
  EXPECT_STREQ(run(kernel, {INT32_MAX, INT32_MAX, 1}, unused), "kernel.py:3: no");
}

TEST(Launch, KeepsTheMessagesOfCallersThatFailAtOnce) {
  Kernel kernel{[](const uint64_t *own, const int32_t *, int64_t, int64_t, void *, Launch *launch) {
    int32_t numbers[] = {0, -1, int32_t(*own)};
    tw_runtime_fail_with(launch, "stuck\0left out\0pipe {} waits at {}.\0", numbers);
    return 1;
  }};
  std::vector<std::jthread> callers(4);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (uint64_t stage = 0; stage < 100; ++stage) {
        int32_t grid[] = {50, 1, 1};
        EXPECT_EQ(launch(kernel, grid, &stage),
                  "stuck\npipe {} waits at " + std::to_string(stage) + ".");
      }
    });
}

TEST(Launch, StopsWhenInterrupted) {
  Kernel kernel{
      [](const uint64_t *, const int32_t *, int64_t, int64_t, void *, Launch *) { return 0; }};
  int32_t grid[] = {INT32_MAX, INT32_MAX, 1};
  EXPECT_STREQ(launch(kernel, grid, nullptr, [](void *) { return 1; }),
               "the launch was interrupted");
}

TEST(Launch, InterruptsTheOneProgramThatNeverEnds) {
  Kernel kernel{[](const uint64_t *stuck, const int32_t *, int64_t begin, int64_t end, void *,
                   Launch *launch) {
    bool isStuck = begin <= int64_t(*stuck) && int64_t(*stuck) < end;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    while (isStuck && !tw_runtime_poll(launch, /*isOpenEnded=*/0)) {
    }
    return int32_t(isStuck);
  }};
  int32_t grid[] = {4, 1, 1};
  for (uint64_t stuck = 0; stuck < 4; ++stuck)
    EXPECT_STREQ(launch(kernel, grid, &stuck, [](void *) { return 1; }),
                 "the launch was interrupted");
}

TEST(Launch, RefusesImpossibleGrids) {
  Kernel kernel{countVisits};
  Counters unused;
  EXPECT_STREQ(run(kernel, {1, -1, 1}, unused), "a grid size is negative");
  EXPECT_STREQ(run(kernel, {INT32_MAX, INT32_MAX, 4}, unused),
               "the grid has more than 2^63 programs");
}

TEST(ThreadPool, BringsEveryThreadToWorkThatWaitsForThem) {
  static auto *pool = new ThreadPool;
  for (int threads : {2, 5, 3}) {
    std::atomic<int> missing = threads;
    auto meet = [](void *context, bool) {
      auto &missing = *static_cast<std::atomic<int> *>(context);
      for (--missing; missing > 0;)
        std::this_thread::yield();
    };
    pool->run(threads, meet, &missing, /*needsCompany=*/true);
    EXPECT_EQ(missing, 0);
  }
}

TEST(Scratch, IsAlignedReusedAndPrivate) {
  void *mine = threadScratch(1000);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(mine) % kScratchAlignment, 0U);
  EXPECT_EQ(threadScratch(2000), mine);
  std::jthread([&] { EXPECT_NE(threadScratch(1000), mine); }).join();
  EXPECT_EQ(threadScratch(int64_t(1) << 60), nullptr);
}

TEST(NarrowFloats, RoundsToNearestEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    double middle = (double(fromHalf(bits)) + fromHalf(bits + 1)) / 2;
    ASSERT_EQ(toHalf(-fromHalf(bits)), bits | 0x8000);
    ASSERT_EQ(toHalf(middle), bits + bits % 2);
    ASSERT_EQ(toHalf(std::nextafter(middle, 1e9)), bits + 1);
  }
  EXPECT_EQ(fromHalf(0x3c00), 1);
  EXPECT_EQ(toHalf(65520), 0x7c00);
  EXPECT_TRUE(std::isnan(fromHalf(toHalf(NAN))));
  EXPECT_EQ(toBfloat(1 + 1.0 / 256), 0x3f80);
  EXPECT_EQ(toBfloat(1 + 3.0 / 256), 0x3f82);
  EXPECT_EQ(toBfloat(-1e300), 0xff80);
}

} // namespace
