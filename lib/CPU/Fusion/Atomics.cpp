#include "CPU/Fusion/Atomics.h"

#include "Analysis/Bodies.h"
#include "Analysis/Lanes.h"
#include "Dialect/Generics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using Values = SmallVector<Value>;

/// One lane's part of an atomic addition.
struct Addition {
  Value address, amount, mask;
};

/// The addition that is all that `op` does, straight from its operands; or else null.
LLVM::AtomicRMWOp soleAddition(linalg::GenericOp op) {
  SmallVector<Operation *> steps;
  op.getBody()->walk([&](Operation *inner) {
    if (!isa<arith::ConstantOp, scf::IfOp, scf::YieldOp, linalg::YieldOp>(inner))
      steps.push_back(inner);
  });
  if (steps.size() != 2 || !isa<LLVM::IntToPtrOp>(steps[0]) || !op->use_empty() ||
      !llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) { return map.isIdentity(); }))
    return {};
  auto update = dyn_cast<LLVM::AtomicRMWOp>(steps[1]);
  return update && update.getBinOp() == LLVM::AtomicBinOp::fadd ? update : LLVM::AtomicRMWOp();
}

void addTogether(Emitter &b, ArrayRef<Addition> lanes, LLVM::AtomicOrdering ordering) {
  auto floats = VectorType::get(std::ssize(lanes), lanes[0].amount.getType());
  Type word = b.getIntegerType(lanes.size() * elementBits(floats));
  Value amounts = vector::FromElementsOp::create(
      b, floats, llvm::map_to_vector(lanes, [](Addition lane) { return lane.amount; }));
  Value pointer = LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(), lanes[0].address);
  // This may be torn, which the swap then notices.
  Value first = LLVM::LoadOp::create(b, word, pointer, /*alignment=*/1, /*isVolatile=*/true);

  auto retry = scf::WhileOp::create(b, word, first, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(retry.getBeforeBody());
  Value expected = retry.getBeforeArguments()[0];
  Value sums = arith::AddFOp::create(b, LLVM::BitcastOp::create(b, floats, expected), amounts);
  Value outcome = LLVM::AtomicCmpXchgOp::create(
      b, pointer, expected, LLVM::BitcastOp::create(b, word, sums), ordering,
      LLVM::AtomicOrdering::monotonic, StringRef(), elementBytes(word));
  Value found = LLVM::ExtractValueOp::create(b, outcome, ArrayRef<int64_t>{0});
  Value isDone = LLVM::ExtractValueOp::create(b, outcome, ArrayRef<int64_t>{1});
  scf::ConditionOp::create(b, b.negate(isDone), found);
  b.setInsertionPointToStart(retry.getAfterBody());
  scf::YieldOp::create(b, retry.getAfterArguments());
}

void addGroup(Emitter &b, ArrayRef<Addition> lanes, LLVM::AtomicOrdering ordering) {
  int64_t bytes = elementBytes(lanes[0].amount.getType());
  Value fits = b.compare(Emitter::Predicate::eq,
                         b.both(lanes[0].address, b.i64(std::ssize(lanes) * bytes - 1)), 0);
  for (int64_t at = 0; at < std::ssize(lanes); ++at) {
    Value adjacent = b.add(lanes[0].address, at * bytes);
    fits = b.both(fits, b.compare(Emitter::Predicate::eq, lanes[at].address, adjacent));
    fits = b.both(fits, lanes[at].mask);
  }
  auto together = [&] {
    addTogether(b, lanes, ordering);
    return Values();
  };
  b.branch(fits, {}, together, [&] {
    for (Addition lane : lanes)
      b.branch(lane.mask, {}, [&] {
        Value pointer =
            LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(), lane.address);
        LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::fadd, pointer, lane.amount, ordering);
        return Values();
      });
    return Values();
  });
}

void group(linalg::GenericOp op, const Target &target) {
  LLVM::AtomicRMWOp update = soleAddition(op);
  if (!update || op.getNumLoops() == 0)
    return;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  unsigned axis = innermostAxis(extents);
  int64_t bytes = elementBytes(update.getType()), size = target.widestSwapBytes / bytes;
  Value address = update.getPtr().getDefiningOp()->getOperand(0);
  LaneTerm term = LaneAnalysis().along(address, axis);
  if (size < 2 || extents[axis] % size != 0 || term.isOpaque() ||
      term.stride.value_or(bytes) != bytes)
    return;

  Emitter b(op);
  auto branch = dyn_cast<scf::IfOp>(update->getParentOp());
  Value mask = branch && op->isProperAncestor(branch) ? branch.getCondition() : b.boolean(true);
  extents[axis] /= size;
  mapLanes(b, extents, {}, [&](ValueRange) {
    Values position = laneIndices(b, extents.size());
    Value first = b.mul(position[axis], size);
    auto elementOf = [&](Value value) -> Value {
      if (!op.getRegion().isAncestor(value.getParentRegion()))
        return value;
      if (auto argument = dyn_cast<BlockArgument>(value))
        return tensor::ExtractOp::create(b, op.getMatchingOpOperand(argument)->get(), position);
      return b.clone(*value.getDefiningOp())->getResult(0);
    };
    SmallVector<Addition> lanes;
    for (int64_t at = 0; at < size; ++at) {
      position[axis] = b.add(first, at);
      lanes.push_back({elementOf(address), elementOf(update.getVal()), elementOf(mask)});
    }
    addGroup(b, lanes, update.getOrdering());
    return Values();
  });
  op.erase();
}

} // namespace

void groupAtomicAdditions(func::FuncOp kernel, const Target &target) {
  kernel.walk([&](linalg::GenericOp op) { group(op, target); });
}

} // namespace tilewright
