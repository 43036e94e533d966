// Measures what this machine can do at best, on all the cores that the process may use.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <immintrin.h>
#include <sched.h>
#include <thread>
#include <vector>

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));

static unsigned threadCount() { return std::thread::hardware_concurrency(); }

/// Moves this thread to a processor of its own. New threads may otherwise share one for a while.
static void settle(size_t thread) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  size_t seen = 0;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor)
    if (CPU_ISSET(processor, &allowed) && seen++ != thread)
      CPU_CLR(processor, &allowed);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

/// Billions of `work` per second, in the quickest of many runs of `body` on every thread.
template <typename Body>
static double rate(double work, Body body) {
  double best = 0;
  for (int run = 0; run < 40; ++run) {
    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(threadCount());
    for (size_t thread = 0; thread < threads.size(); ++thread)
      threads[thread] = std::thread([&body, thread] {
        settle(thread);
        body(thread);
      });
    for (std::thread &thread : threads)
      thread.join();
    std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, work / time.count() / 1e9);
  }
  return best;
}

/// The rate of `step`, which does `operations` in each lane, on enough chains to hide its latency.
template <typename Step>
static double peak(int operations, Step step) {
  constexpr int kChains = 12, kSteps = 4'000'000;
  return rate(1.0 * operations * kLanes * kChains * kSteps * threadCount(), [&](size_t) {
    Floats sums[kChains] = {}, factor = Floats{} + 1e-3F;
    for (int done = 0; done < kSteps; ++done) {
      asm volatile("" : "+v"(factor));
#pragma GCC unroll 16
      for (Floats &sum : sums) {
        sum = step(sum, factor);
        asm volatile("" : "+v"(sum));
      }
    }
  });
}

/// The bytes per second of reading `streams` distant places at once, and storing their sum past the
/// caches if `stores`.
static double bandwidth(size_t streams, bool stores) {
  constexpr size_t kVectors = (size_t{128} << 20) / sizeof(__m128);
  std::vector<float> memory((streams + 1) * kVectors * 4, 1);
  return rate(static_cast<double>((streams + (stores ? 1 : 0)) * kVectors * sizeof(__m128)),
              [&](size_t thread) {
                size_t share = kVectors / threadCount();
                for (size_t at = thread * share; at < (thread + 1) * share; ++at) {
                  __m128 sum = {};
                  for (size_t stream = 1; stream <= streams; ++stream)
                    sum += _mm_load_ps(&memory[4 * (stream * kVectors + at)]);
                  asm volatile("" : "+v"(sum));
                  if (stores)
                    _mm_stream_ps(&memory[4 * at], sum);
                }
              });
}

int main() {
  double fma = peak(2, [](Floats sum, Floats x) { return sum + x * x; }), bfloat = fma;
#if defined(__AVX512BF16__)
  bfloat = std::max(fma, peak(4, [](Floats sum, Floats x) -> Floats {
                      return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(x),
                                              reinterpret_cast<__m512bh>(x));
                    }));
#endif
  double memory = std::max({bandwidth(4, false), bandwidth(1, true), bandwidth(2, true)});
  std::printf(R"({"float32": %.1f, "bfloat16": %.1f, "memory": %.1f})"
              "\n",
              fma, bfloat, memory);
}
