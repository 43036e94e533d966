// Two warp groups that start together stay in step: both multiply, and then both compute a softmax
// while the tensor cores idle. So they take turns. A turn lasts from the last `wgmma` of one
// iteration to the first of the next:
//
//     group 0   | P·V  Q·K | softmax    | P·V  Q·K | softmax
//     group 1   | softmax  | P·V  Q·K   | softmax  | P·V  Q·K
//
// Warps `i` and `i + 4` share a tensor core, and an mbarrier whose phase says whose turn it is. No
// result depends on turns, so a warp gives up waiting after a while, and nothing can deadlock. It
// then has no turn to pass on: each phase ends only by the warp that has seen it begin.

#include "GPU/Pipes/Turns.h"

#include "Dialect/TT/Ops.h"
#include "Dialect/TTG/Ops.h"
#include "GPU/Layout/Encoding.h"
#include "GPU/Target/Architecture.h"
#include "GPU/Target/TritonOps.h"
#include "Transforms/Utils.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilewright::nvidia {

static constexpr int64_t kPatienceCycles = 4096;

/// Whether Triton may put a barrier of all warps in or before `op`.
static bool mayJoinWarps(Operation *op, Encodings &encodings) {
  auto hasRowsInWarps = [&](Value block) {
    return isa<RankedTensorType>(block.getType()) && encodings.of(block)->hasWholeRowsInWarps();
  };
  if (auto reduce = dyn_cast<tt::ReduceOp>(op))
    return reduce.getAxis() == 0 || !hasRowsInWarps(op->getOperand(0));
  if (isa<ttg::ConvertLayoutOp>(op))
    return !hasRowsInWarps(op->getOperand(0)) || !hasRowsInWarps(op->getResult(0));
  return isa<tt::ScanOp, tt::GatherOp, tt::HistogramOp>(op) || isNamed(op, "ttg.local_alloc");
}

std::optional<SharedMemory> takeTurns(Emitter &b, tw::WarpSpecializeOp op) {
  constexpr int64_t kGroup = Architecture::kWarpGroup;
  Block &partition = op.getPartitions().front().front();
  llvm::MapVector<Block *, SmallVector<Operation *>> iterations;
  Encodings encodings(op.getContext());
  bool isJoined = false;
  partition.walk([&](Operation *each) {
    isJoined |= mayJoinWarps(each, encodings);
    if (isWgmma(each))
      iterations[each->getBlock()].push_back(each);
  });
  auto hasSeveral = [](auto &each) { return each.second.size() > 1; };
  bool isChained = llvm::any_of(iterations, hasSeveral);
  // A loop that only accumulates has nothing to overlap.
  auto onlyAccumulates = [](auto &each) {
    return isa<scf::YieldOp>(*each.second.front()->user_begin());
  };
  if (warpsOfModule(op) != 2 * kGroup || isJoined ||
      isChained != llvm::all_of(iterations, hasSeveral) ||
      llvm::all_of(iterations, onlyAccumulates))
    return std::nullopt;

  SharedMemory words(b, {kGroup, {1}, b.getI64Type()});
  Value thread = runPtx(b, "mov.u32 $0, %tid.x;", {});
  Value warp = runPtx(b, "shfl.sync.idx.b32 $0, $1, 0, 31, -1; shr.u32 $0, $0, 5;", thread);
  Value barrier = words.address(b, b.both(warp, b.integer(warp.getType(), kGroup - 1)));
  Value parity = b.resize(b.compare(Emitter::Predicate::ult, warp, kGroup), warp.getType(), false);
  runPtx(b,
         ".reg .pred one; elect.sync _|one, 0xffffffff; setp.ne.and.u32 one, $2, 0, one; "
         "@one mbarrier.init.shared::cta.b64 [$1], 1;",
         {barrier, parity});
  auto takeBefore = [&](Operation *next) {
    Emitter here(next);
    runPtx(here,
           ".reg .pred ready; .reg .b32 start, now; "
           "mbarrier.try_wait.parity.shared::cta.b64 ready, [$1], $2; @ready bra.uni done; "
           "mov.u32 start, %clock; "
           "again: mbarrier.try_wait.parity.shared::cta.b64 ready, [$1], $2; "
           "mov.u32 now, %clock; sub.u32 now, now, start; setp.gt.or.u32 ready, now, " +
               Twine(kPatienceCycles) +
               ", ready; @!ready bra again; done: bar.warp.sync 0xffffffff;",
           {barrier, parity});
  };
  auto passBefore = [&](Operation *next) {
    Emitter here(next);
    runPtx(here,
           ".reg .pred one, mine; mbarrier.test_wait.parity.shared::cta.b64 mine, [$1], $2; "
           "elect.sync _|one, 0xffffffff; and.pred one, one, mine; "
           "@one mbarrier.arrive.shared::cta.b64 _, [$1];",
           {barrier, parity});
  };
  for (ArrayRef<Operation *> mmas : llvm::make_second_range(iterations)) {
    passBefore(mmas.front()->getNextNode());
    takeBefore(mmas.back());
  }
  if (isChained) {
    takeBefore(&partition.front());
    passBefore(partition.getTerminator());
  }
  return words;
}

} // namespace tilewright::nvidia
