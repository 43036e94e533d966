#include "Launch.h"
#include "NarrowFloats.h"
#include "Quota.h"
#include "Scratch.h"
#include "ThreadPool.h"

#include <gtest/gtest.h>

#include <array>
#include <cfenv>
#include <cmath>
#include <filesystem>
#include <fstream>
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

/// Each program counts itself in, and waits for all the others.
int32_t meet(const uint64_t *arguments, const int32_t *grid, int64_t begin, int64_t, void *scratch,
             Launch *launch) {
  Counters &counters = countersOf(arguments);
  *static_cast<int64_t *>(scratch) = begin;
  for (int seen = ++counters[0]; seen < grid[0]; seen = counters[0]) {
    tw_runtime_observe(launch, reinterpret_cast<const char *>(&seen), sizeof seen);
    if (tw_runtime_spin(launch, "stuck\0"))
      return 1;
  }
  counters[1] += *static_cast<int64_t *>(scratch) == begin;
  return 0;
}

TEST(Launch, LetsAProgramWaitForLaterOnes) {
  Kernel kernel{meet, sizeof(int64_t), /*mayWait=*/true};
  std::vector<std::jthread> callers(3);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (int32_t programs : {1, 2, 7, 132, 1000}) {
        Counters counters(2);
        EXPECT_EQ(run(kernel, {programs, 1, 1}, counters), nullptr);
        EXPECT_EQ(counters[1], programs);
      }
    });
}

TEST(Launch, RoundsToNearestAndLeavesTheCallersModeAlone) {
  Kernel kernel{[](const uint64_t *, const int32_t *, int64_t, int64_t, void *, Launch *) {
    volatile float tiny = 1e-30F;
    return int32_t(1 + tiny != 1);
  }};
  Counters unused;
  std::fesetround(FE_UPWARD);
  for (int32_t programs : {1, 100000, 2})
    EXPECT_EQ(run(kernel, {programs, 1, 1}, unused), nullptr);
  volatile float tiny = 1e-30F, sum = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(float(sum), 1);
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
    while (isStuck && !tw_runtime_poll(launch)) {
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
    pool->run(threads, meet, &missing);
    EXPECT_EQ(missing, 0);
  }
}

/// The quota of a process in `groups`, where the control groups have only these `files`.
long quotaWith(const char *groups, std::vector<std::array<const char *, 2>> files) {
  std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  files.push_back({"groups", groups});
  for (auto [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  long quota = processorQuota((root / "groups").c_str(), root.c_str());
  remove_all(root);
  return quota;
}

TEST(Quota, IsTheLeastOnTheWayToTheRoot) {
  EXPECT_EQ(quotaWith("0::/a", {{"a/cpu.max", "max 100000"}, {"b/cpu.max", "1 1"}}), 0);
  EXPECT_EQ(quotaWith("0::/", {{"cpu.max", "150000 100000"}}), 2);
  EXPECT_EQ(quotaWith("0::/a/b/c", {{"cpu.max", "900 100"},
                                    {"a/cpu.max", "300 100"},
                                    {"a/b/cpu.max", "max 100"},
                                    {"a/b/c/cpu.max", "500 100"}}),
            3);
  EXPECT_EQ(
      quotaWith("4:cpuset:/x\n3:cpuacct,cpu:/a/b\n0::/", {{"cpu/a/cpu.cfs_quota_us", "400"},
                                                          {"cpu/a/cpu.cfs_period_us", "100"},
                                                          {"cpu/a/b/cpu.cfs_quota_us", "-1"},
                                                          {"cpu/a/b/cpu.cfs_period_us", "100"},
                                                          {"cpu/x/cpu.cfs_quota_us", "100"},
                                                          {"cpu/x/cpu.cfs_period_us", "100"}}),
      4);
}

TEST(Quota, IsFoundWhereAContainerSeesOnlyPartOfThePath) {
  EXPECT_EQ(quotaWith("0::/docker/abc/job", {{"cpu.max", "800 100"}, {"job/cpu.max", "200 100"}}),
            2);
  EXPECT_EQ(quotaWith("0::/docker/abc", {{"cpu.max", "800 100"}}), 8);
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
