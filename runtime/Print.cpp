#include "Print.h"

#include "KernelAbi.h"

#include <atomic>
#include <bit>
#include <cinttypes>
#include <cstdio>

using tilewright::runtime::PrintKind;

static std::atomic<bool> hasUnflushedLines = false;

void tilewright::runtime::flushPrints() {
  if (hasUnflushedLines.load(std::memory_order_relaxed) && hasUnflushedLines.exchange(false))
    std::fflush(stdout);
}

static void printValue(PrintKind kind, int32_t width, uint64_t bits) {
  switch (kind) {
  case PrintKind::Nothing:
    break;
  case PrintKind::Signed:
    std::printf("%" PRId64, static_cast<int64_t>(bits));
    break;
  case PrintKind::Unsigned:
    std::printf("%" PRIu64, bits);
    break;
  case PrintKind::Float:
    std::printf("%f", std::bit_cast<double>(bits));
    break;
  case PrintKind::Hex:
    std::printf("0x%0*" PRIx64, width / 4, width < 64 ? bits & ((uint64_t(1) << width) - 1) : bits);
    break;
  }
}

void tw_runtime_print(const char *prefix, const int32_t *program, const int32_t *lane, int32_t rank,
                      PrintKind kind, int32_t width, uint64_t bits) {
  flockfile(stdout);
  std::printf("pid (%d, %d, %d)", program[0], program[1], program[2]);
  if (kind != PrintKind::Nothing) {
    std::printf(" idx (");
    for (int32_t axis = 0; axis < rank; ++axis)
      std::printf("%s%d", axis > 0 ? ", " : "", lane[axis]);
    std::printf(")");
  }
  std::printf("%s", prefix);
  printValue(kind, width, bits);
  std::printf("\n");
  funlockfile(stdout);
  hasUnflushedLines = true;
}
