#include "CPU/Grid/Transforms.h"

#include "Dialect/Programs.h"
#include "Dialect/TW/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright {

/// Work is counted in operations on one lane. This much of it takes a few milliseconds.
static constexpr double kWorkPerPoll = 1 << 24;
static constexpr double kLongestPeriod = 1024;
/// The runtime checks for interrupts between chunks of programs, which is soon enough for programs
/// that do less work than this.
static constexpr double kLongProgram = kWorkPerPoll / 64;

static void pollIn(Operation *op, double work) {
  double period = std::clamp(kWorkPerPoll / work, 1.0, kLongestPeriod);
  auto b = OpBuilder::atBlockBegin(&op->getRegion(0).front());
  tw::PollOp::create(b, op->getLoc(), llvm::bit_floor(static_cast<uint64_t>(period)));
}

/// Inserts the polls within `op`, and gives its work. A loop that polls counts as one iteration.
static double pollWithin(Operation *op) {
  double work = 1;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      work += pollWithin(&inner);
  if (auto lanes = dyn_cast<linalg::LinalgOp>(op))
    for (int64_t extent : lanes.getStaticLoopRanges())
      work *= static_cast<double>(std::max<int64_t>(extent, 1));

  // A loop that retries a compare-and-swap is one of our own atomics, or has a `tw.spin`.
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!loop || isProgramLoop(op) ||
      (isa<scf::WhileOp>(op) && !op->getRegion(0).getOps<LLVM::AtomicCmpXchgOp>().empty()))
    return work;
  std::optional<APInt> known = loop.getStaticTripCount();
  double trips = known ? known->roundToDouble() : HUGE_VAL;
  if (trips <= kLongestPeriod && trips * work <= kWorkPerPoll)
    return std::max(trips, 1.0) * work;
  pollIn(op, work);
  return work;
}

void insertPolls(func::FuncOp kernel) {
  if (kernel.isExternal())
    return;
  Operation *program = programOf(kernel).getParentOp();
  if (double work = pollWithin(program); work > kLongProgram)
    pollIn(program, work);
}

} // namespace tilewright
